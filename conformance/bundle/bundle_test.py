"""A small bundle, on the simulator and on lavapipe."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conformance.bundle.benchmarks import BENCHMARKS
from conformance.bundle.bundle import assemble

CASES = ["row-sums-keep-negative-zero", "scatter-refuses-a-window-outside"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("bundle")
    sources = [Path("conformance/cases", name) for name in CASES]
    sources += sorted(Path("fuzz/corpus").iterdir())[:4]
    assemble(root, sources, [benchmark.shrink() for benchmark in BENCHMARKS[1:]])
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved here")


def run(root, *arguments, **environment):
    environment["PATH"] = "/usr/bin:/bin"
    result = subprocess.run(
        [root / "run", *arguments], capture_output=True, text=True, env=environment
    )
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize("device", ["hopper-sim", "vulkan"])
def test_everything_passes_with_no_compiler(root, device):
    assert not [file for file in root.rglob("*") if "LLVM" in file.name or "MLIR" in file.name]
    vulkan = {
        name: value for name, value in os.environ.items() if re.search("VULKAN|VK_|MESA_", name)
    }
    status, output = run(root, device, **vulkan)
    count = len([*root.glob("recordings/*"), *root.glob("benchmarks/*")])
    assert count >= 8
    assert (status, output.splitlines()[-1]) == (0, f"{count} passed, 0 failed"), output
    assert "both fail" in output


def test_wrong_results_are_noticed(root):
    file = root / "recordings" / CASES[0] / "0/inputs0.npy"
    np.save(file, np.load(file) + 1)
    (root / "recordings" / CASES[1] / "1/call.json").write_text("{")
    file = root / "benchmarks/int8-128x128x128/x.safetensors"
    file.write_bytes(file.read_bytes()[:-2] + b"\x80\x42")
    status, output = run(root, "hopper-sim", "^(row|scatter|int8)")
    assert (status, output.splitlines()[-1]) == (1, "0 passed, 3 failed"), output
    assert output.count("MISMATCH") == 2 and "ERROR" in output


def test_a_gpu_is_timed(root, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(root / "lib/libtercet_hopper_sim.so")
    status, output = run(root, "hopper", "^bf16", LD_LIBRARY_PATH=str(tmp_path))
    _, result, microseconds, *_ = output.splitlines()[-3].split()
    assert (status, result) == (0, "exact") and float(microseconds) > 0, output


def test_a_missing_device_is_named(root):
    status, output = run(root, "abacus")
    assert status == 1 and "cannot use the device abacus" in output
