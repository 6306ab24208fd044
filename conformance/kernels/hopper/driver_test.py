"""What a user is told when the GPU, its driver or ptxas is not as it should be."""

import os
from pathlib import Path

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, normal, tercet
from conformance.harness.quantized import ALL, Factor, Matmul
from conformance.kernels.hopper.layers import make_layer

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


def test_an_old_driver_is_not_given_ptx_that_it_may_miscompile(build, driver):
    """The simulator passes for a driver of the release of its `cuda.h`, which is before 13.3."""
    driver.symlink_to(os.environ["SIMULATOR"])
    layer = make_layer("int8", "right", m=16, n=64, k=64)
    with pytest.raises(Refused, match=r"might compile its PTX wrongly.*tercet\[hopper\]"):
        build(layer.write())(*layer.draw_call()[0], device="hopper")


@pytest.fixture
def ptxas(tmp_path, monkeypatch):
    """Where the compiler looks for it."""
    monkeypatch.setenv("TERCET_PTXAS", str(tmp_path / "ptxas"))
    return tmp_path / "ptxas"


@pytest.mark.parametrize("release", ["13.3", "13.2", None])
def test_only_a_sound_ptxas_is_used_and_given_register_operands(build, tmp_path, ptxas, release):
    if release:
        ptxas.write_text(f"""#!/bin/sh
            [ "$1" = --version ] || exec '{os.environ["PTXAS"]}' "$@"
            echo 'Cuda compilation tools, release {release}, V{release}.1'""")
        ptxas.chmod(0o755)
    layer = make_layer("int8", "right", m=16, n=64, k=64)
    program = build(layer.write(), f"--dump={tmp_path}", form="cubin")
    inputs, expected = layer.draw_call()
    assert_outputs(program(*inputs), [expected], 0, 0)
    is_sound = release == "13.3"
    assert bool(list(tmp_path.glob("*.cubin"))) == is_sound
    assert bool(program.count("wgmmas_from_registers")) == is_sound
    assert bool(program.count("wgmmas_from_shared")) != is_sound


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (Factor("mk", "bf16"), Factor("kn", "i4", "f16", {"n": 1, "k": 32}, True, ALL)),
        (Factor("km", "f4E2M1FN", "f8E8M0FNU", {"m": 1, "k": 32}), Factor("kn", "f16")),
        (Factor("mk", "i8", "f32", {"m": 1}), Factor("kn", "i8", "f32", {"n": 1})),
        (Factor("mk", "f8E4M3FN"), Factor("nk", "f8E4M3FN")),
    ],
)
def test_with_no_ptxas_any_driver_runs_the_artifact(build, driver, ptxas, left, right):
    driver.symlink_to(os.environ["SIMULATOR"])
    matmul = Matmul(left, right, {"n": 72, "k": 200})
    program = build(matmul.write(), form="cubin")
    inputs, expected = matmul.draw_call(m=19)
    assert_outputs(program(*inputs, device="hopper"), [expected], 0, 0)
    assert program.count("wgmmas_from_registers") == 0
