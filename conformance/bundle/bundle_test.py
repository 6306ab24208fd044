"""A small bundle, on the simulator and on lavapipe."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conformance.bundle.benchmarks import BENCHMARKS, BLOCK, draw
from conformance.bundle.bundle import assemble

CASES = ["row-sums-keep-negative-zero", "scatter-refuses-a-window-outside"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("bundle")
    sources = [Path("conformance/cases", name) for name in CASES]
    sources += sorted(Path("conformance/cases").glob("scatter-w*"))
    assemble(root, sources, [benchmark.shrink() for benchmark in BENCHMARKS[1:]])
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved here")


def list_settings(root):
    """A `python3` in the bundle's own `bin` comes first."""
    return {
        "PATH": f"{root}/bin:/usr/bin:/bin",
        "TERCET_BUNDLE_RESULTS": str(root / "results.json"),
        "TERCET_BUNDLE_SECONDS": "200",
    }


def read_steps(root):
    return json.loads((root / "results.json").read_text())["steps"]


def put_script(path, text):
    path.write_text("#!/bin/sh\n" + text)
    path.chmod(0o755)


@pytest.fixture
def gpu(root, tmp_path):
    """The simulator, as NVIDIA's driver. Like an old one, it refuses cubins."""
    (tmp_path / "libcuda.so.1").symlink_to(root / "lib/libtercet_hopper_sim.so")
    return {"LD_LIBRARY_PATH": str(tmp_path)}


def run(root, *arguments, **environment):
    environment = list_settings(root) | environment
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
    steps = read_steps(root)
    assert len(steps) == count and steps[0]["name"] == "tiny"


def test_wrong_results_are_noticed(root):
    file = root / "recordings" / CASES[0] / "0/inputs0.npy"
    np.save(file, np.load(file) + 1)
    (root / "recordings" / CASES[1] / "1/call.json").write_text("{")
    file = root / "benchmarks/int8-128x128x128/x.safetensors"
    file.write_bytes(file.read_bytes()[:-2] + b"\x80\x42")
    status, output = run(root, "hopper-sim", "^(row|scatter-refuses|int8)")
    assert (status, output.splitlines()[-1]) == (1, "0 passed, 3 failed"), output
    assert output.count("MISMATCH") == 2 and "ERROR" in output


def test_a_gpu_is_timed_and_says_what_code_it_took(root, gpu):
    put_script(root / "bin/python3", "exit 1")
    status, output = run(root, "hopper", "^(tiny|bf16)", **gpu)
    _, result, microseconds, code = output.splitlines()[-3].split()
    assert (status, result, code) == (0, "exact", "PTX") and float(microseconds) > 0, output
    assert re.search(r"^tiny +exact +PTX", output, re.MULTILINE) and "No race with peers" in output
    tiny, benchmark = read_steps(root)
    assert "the driver refused the cubins" in tiny["device"]
    assert benchmark["bench"]["median_seconds"] > 0


ENDLESS = """func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = linalg.map ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) (%first: i32) {
    %zero = arith.constant 0 : i32
    %three = arith.constant 3 : i32
    %last = scf.while (%odd = %first) : (i32) -> i32 {
      %goes_on = arith.cmpi ne, %odd, %zero : i32
      scf.condition(%goes_on) %odd : i32
    } do {
    ^bb0(%odd: i32):
      %next = arith.muli %odd, %three : i32
      scf.yield %next : i32
    }
    linalg.yield %last : i32
  }
  return %y : tensor<4xi32>
}"""


@pytest.fixture
def hanging(root):
    """Adds a recording whose kernel never ends."""
    folder = shutil.copytree(root / "recordings/tiny", root / "recordings/hangs")
    (folder / "program.mlir").write_text(ENDLESS)
    flags = ["-o", folder / "program.tct", "--target=hopper", "--hopper=ptx"]
    subprocess.run(["cli/bin/tercet", "compile", folder / "program.mlir", *flags], check=True)


@pytest.mark.usefixtures("hanging")
def test_a_kernel_that_hangs_is_stopped_and_the_run_goes_on(root):
    command = [root / "run", "hopper-sim", "^(tiny|hangs|row|int8)"]
    settings = list_settings(root) | {"TERCET_BUNDLE_SECONDS": "8"}
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as process:
        assert "exact" in next(line for line in process.stdout if line.startswith("tiny"))
        # That verdict came while the kernel was still running, and the file is whole meanwhile.
        assert "hangs" not in [step["name"] for step in read_steps(root)]
        output = process.stdout.read()
    assert (process.returncode, output.splitlines()[-1]) == (1, "3 passed, 1 failed"), output
    results = {step["name"]: step["result"] for step in read_steps(root)}
    assert (results["hangs"], results["int8-128x128x128"]) == ("TIMEOUT", "exact")


def test_a_bench_or_a_peer_that_fails_does_not_end_the_run(root, gpu):
    for name in "bf16-a", "bf16-b":
        shutil.copytree(root / "benchmarks/bf16-128x256x256", root / "benchmarks" / name)
    (root / "bin/tercet").rename(root / "bin/real")
    put_script(
        root / "bin/tercet",
        """case $* in bench*bf16-128*) echo 'no "clock"' >&2; exit 1 ;; esac
        exec bin/real "$@" """,
    )
    put_script(
        root / "bin/python3",
        """[ "$1" = -c ] && exit
        echo '{"peer": "cuBLAS"}' >>"$5"
        case $4 in *-a) kill -SEGV $$ ;; esac""",
    )
    status, output = run(root, "hopper", "^bf16", **gpu)
    assert (status, output.splitlines()[-1]) == (1, "2 passed, 2 failed"), output
    steps = read_steps(root)
    assert [step["result"] for step in steps] == ["ERROR", "exact", "exact", "CRASH", "timed"]
    assert (steps[0]["detail"], steps[3]["races"]) == ('no "clock"', [{"peer": "cuBLAS"}])


@pytest.mark.parametrize("benchmark", BENCHMARKS, ids=lambda each: each.get_name())
def test_no_stale_stage_holds_the_right_values(benchmark):
    x, w, scale = draw(benchmark)
    tiles = [x.T.reshape(benchmark.k // 64, -1), w.reshape(benchmark.k // 64, -1)]
    tiles += [scale.reshape(benchmark.k // BLOCK, -1)] * (benchmark.weight == "int4")
    for each in tiles:
        assert len(np.unique(each, axis=0)) == len(each)


def test_a_missing_device_is_named(root):
    status, output = run(root, "abacus")
    assert status == 1 and "cannot use the device abacus" in output
