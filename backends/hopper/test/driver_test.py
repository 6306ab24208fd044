"""What a user is told when the GPU, its driver or ptxas is not as it should be."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from backends.hopper.test.layers import make_layer
from conformance.harness import Refused, assert_outputs, normal, tercet

NEGATE = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Where NVIDIA's library is looked for first."""
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{Path(os.environ['SIMULATOR']).parent}")
    return tmp_path / "libcuda.so.1"


def test_no_driver(build, driver):
    driver.touch()
    with pytest.raises(Refused, match=r"cannot use NVIDIA's driver.*libcuda.so.1"):
        build(NEGATE)(normal(4), device="hopper")
    assert "cannot use NVIDIA's driver" in tercet("devices")


def test_another_gpu(build, driver):
    driver.symlink_to(os.environ["AMPERE"])
    with pytest.raises(Refused, match=r"no GPU is a Hopper.* has 8.0"):
        build(NEGATE)(normal(4), device="hopper")


def test_no_memory_left(build, monkeypatch):
    monkeypatch.setenv("TERCET_SIM_MEMORY_MIB", "1")
    with pytest.raises(Refused, match="the GPU has no memory left"):
        build(NEGATE)(np.zeros(200_000, np.float32))


def test_ptx_stands_in_for_a_refused_cubin_only_where_that_is_safe(build, driver):
    driver.symlink_to(os.environ["SIMULATOR"])
    assert_outputs(build(NEGATE, form="cubin")(normal(4), device="hopper"), [-normal(4)])
    layer = make_layer("int8", "right", m=16, n=64, k=64)
    with pytest.raises(Refused, match=r"refuses the artifact's cubin.*CUDA 13"):
        build(layer.write(), form="cubin")(*layer.draw_call()[0], device="hopper")


@pytest.mark.parametrize(
    ("release", "warning", "has_cubin"),
    [("13.3", "", True), ("12.9", "is of release 12.9", True), (None, "cannot run ptxas", False)],
)
def test_an_old_or_missing_ptxas(tmp_path, release, warning, has_cubin):
    ptxas, model = tmp_path / "ptxas", tmp_path / "model.mlir"
    if release:
        ptxas.write_text(f"""#!/bin/sh
            [ "$1" = --version ] || exec '{os.environ["PTXAS"]}' "$@"
            echo 'Cuda compilation tools, release {release}, V{release}.1'""")
        ptxas.chmod(0o755)
    model.write_text(NEGATE)
    flags = ["-o", tmp_path / "model.tct", "--target=hopper", f"--dump={tmp_path}"]
    result = subprocess.run(
        [os.environ["TERCET"], "compile", model, *flags],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"TERCET_PTXAS": str(ptxas)},
    )
    assert warning in result.stderr
    assert ("reuse registers that a WGMMA still reads" in result.stderr) == bool(warning)
    assert len(list(tmp_path.glob("*.ptx"))) == 1
    assert len(list(tmp_path.glob("*.cubin"))) == has_cubin
