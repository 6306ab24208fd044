"""What each command does with good and bad arguments."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy

from conformance.harness.programs import parse_onnx

pytestmark = pytest.mark.usefixtures("summing")

INPUTS = "--input a=a.npy --input b=b.npy"


@pytest.mark.parametrize(
    "line",
    [
        f"sum.tct {INPUTS}",
        "--input 1=b.npy --input 0=a.npy sum.tct --device cpu:0 --threads 3",
        f"sum.tct {INPUTS} --mmap",
        f"sum.mlir {INPUTS}",
        f"sum.mlir {INPUTS} --device reference",
        f"sum.mlir {INPUTS} --device reference:0,reference --donate a=sum",
        f"sum.mlir {INPUTS} --donate a=sum --donate 1=1",
        f"sum.mlir {INPUTS} --cpu x86-64 --disable fusion --disable alignment --target cpu",
    ],
)
def test_run_writes_only_the_results(tercet, summing, line):
    a, b = summing
    before = tercet.list_files()
    tercet.succeed(f"run {line} --output-dir new/out")
    np.testing.assert_array_equal(np.load("new/out/0.npy"), a + b)
    np.testing.assert_array_equal(np.load("new/out/1.npy"), b)
    assert sorted(os.listdir("new/out")) == ["0.npy", "1.npy"]
    assert {p: v for p, v in tercet.list_files().items() if p.parts[0] != "new"} == before


def test_endings_may_have_any_case(tercet, summing):
    a, b = summing
    os.rename("sum.mlir", "SUM.MLIR")
    os.rename("a.npy", "A.Npy")
    onnx.save_tensor(onnx.numpy_helper.from_array(b), "B.PB", "protobuf")
    for device in "cpu", "reference":
        line = f"run SUM.MLIR --input a=A.Npy --input b=B.PB --disable fusion --device {device}"
        tercet.succeed(f"{line} --output-dir {device}")
        np.testing.assert_array_equal(np.load(f"{device}/0.npy"), a + b)
    onnx.save(parse_onnx("g (float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }"), "M.ONNX")
    safetensors.numpy.save_file({"x": a}, "X.SafeTensors")
    tercet.succeed("run M.ONNX --input x=X.SafeTensors --output-dir out")
    np.testing.assert_array_equal(np.load("out/0.npy"), -a)
    tercet.succeed("check M.ONNX --device cpu")


@pytest.mark.parametrize(
    ("b", "causes"),
    [
        (np.zeros((2, 3)), ["input 'b'", "element type", "f32[rows, 3]", "f64[2, 3]"]),
        (np.zeros(6, np.float32), ["input 'b'", "rank (1, not 2)"]),
        (np.zeros((2, 4), np.float32), ["input 'b'", "dimension 1", "f32[2, 4]"]),
        (np.zeros((5, 3), np.float32), ["'rows'", "expected 2", "got 5"]),
    ],
)
def test_run_refuses_an_unsuitable_input(tercet, b, causes):
    np.save("b.npy", b)
    tercet.fail(f"run sum.tct {INPUTS} --output-dir out", *causes)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run sum.tct --input a=a.npy --output-dir out", "missing input 'b'"),
        (f"run sum.tct {INPUTS} --input c=a.npy --output-dir out", "no input 'c'"),
        (f"run sum.tct {INPUTS} --input 0=a.npy --output-dir out", "'a' is given twice"),
        ("run sum.mlir --input a=absent.npy --output-dir out", "'absent.npy': No such file"),
        (f"run sum.tct {INPUTS} --device tpu --output-dir out", "unknown device 'tpu'"),
        (f"run sum.tct {INPUTS} --output-dir a.npy", "cannot create the directory 'a.npy'"),
        (f"bench sum.tct {INPUTS} --device cpu:1", "no device 'cpu:1'"),
        ("inspect absent.tct", "No such file"),
        ("inspect \x1b[2J%n.tct", "\\x1b[2J%n"),
        ("inspect sum.mlir", "not a Tercet artifact"),
        ("compile absent.onnx -o sum.tct", "absent.onnx"),
        ("compile sum.mlir -o sum.mlir", "would replace the model"),
        ("compile sum.mlir -o .", "not a regular file"),
        ("compile sum.mlir -o absent/out.tct", "No such file"),
        ("compile sum.mlir -o sum.tct --target abacus", "abacus"),
        ("compile sum.mlir -o sum.tct --cpu abacus", "abacus"),
        ("compile sum.mlir -o sum.tct --donate abacus=sum", "abacus"),
    ],
)
def test_failure_names_its_cause(tercet, line, cause):
    tercet.fail(line, cause)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("frobnicate", "frobnicate"),
        ("compile sum.mlir", "--output"),
        ("compile sum.mlir -o out.tct --disable gravity", "fusion"),
        ("compile sum.mlir -o out.tct --donate a", "INPUT=OUTPUT"),
        (f"run sum.tct {INPUTS}", "--output-dir"),
        ("run sum.tct --input a.npy --output-dir out", "NAME=FILE"),
        (f"run sum.tct {INPUTS} --threads 0 --output-dir out", "--threads"),
        (f"bench sum.tct {INPUTS} --disable fusion", "only when compiling"),
        (f"bench sum.tct {INPUTS} --calls 0", "--calls"),
    ],
)
def test_wrong_usage(tercet, line, cause):
    tercet.fail(line, cause, "--help", status=2)


def test_damaged_artifact_is_refused(tercet):
    good = Path("sum.tct").read_bytes()
    middle = len(good) // 2
    for contents, cause in [
        (good[:middle], "truncated"),
        (good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :], "corrupt"),
        (good[:8] + struct.pack("<Q", 1000) + good[16:], "newer format"),
    ]:
        Path("sum.tct").write_bytes(contents)
        tercet.fail(f"run sum.tct {INPUTS} --output-dir out", "'sum.tct'", cause)


def test_compile_is_reproducible(tercet):
    tercet.succeed("compile sum.mlir -o sum.tct")
    tercet.succeed("compile sum.mlir -o again.tct")
    assert Path("again.tct").read_bytes() == Path("sum.tct").read_bytes()


def test_inspect(tercet):
    tercet.succeed("compile sum.mlir -o sum.tct --donate a=sum --cpu x86-64-v3")
    assert "0  a: f32[rows, 3], donated to output 0" in tercet.succeed("inspect sum.tct")
    report = json.loads(tercet.succeed("inspect sum.tct --json"))
    assert report["inputs"][1] == {"name": "b", "type": "f32", "shape": ["rows", 3], "device": 0}
    assert [output["name"] for output in report["outputs"]] == ["sum", "same"]
    assert "avx2" in report["targets"][0]["features"]
    assert len(report["kernels"]) == 1
    assert report["targets"][0]["paths"] == ["general"]


@pytest.mark.parametrize("rows", [2, 100_000])
def test_bench(tercet, rows):
    for name in "ab":
        np.save(name, np.ones((rows, 3), np.float32))
    line = f"bench sum.mlir {INPUTS} --donate a=sum --calls 3 --threads 1 --profile"
    report = json.loads(tercet.succeed(line + " --json"))
    assert (report["device"], report["calls"]) == ("cpu", 3)
    assert 0 < report["min_seconds"] <= report["median_seconds"] <= report["max_seconds"]
    (kernel,) = report["kernels"]
    assert kernel["launches_per_call"] == 1
    assert kernel["name"] in tercet.succeed(line)
    assert report["peak_bytes"] == report["allocations"] * rows * 3 * 4
    # The second result is a copy of b, which the caller keeps.
    assert (report["copied_bytes"], report["transferred_bytes"]) == (rows * 3 * 4, 0)


def test_devices_follow_the_affinity(tercet):
    one = {min(os.sched_getaffinity(0))}
    listing = tercet.succeed("devices", preexec_fn=lambda: os.sched_setaffinity(0, one))
    assert listing.startswith("cpu:0") and ", 1 thread " in listing


def test_help(tercet):
    assert "inspect" in tercet.succeed("--help")
    for command in ["compile", "run", "bench"]:
        assert "weight-packing" in tercet.succeed(f"{command} --help")


def test_the_reference_takes_a_model_and_no_artifact(tercet):
    assert "\nreference:0  " in tercet.succeed("devices")
    report = json.loads(
        tercet.succeed(f"bench sum.mlir {INPUTS} --device reference --calls 3 --json")
    )
    assert (report["device"], report["calls"]) == ("reference", 3) and report["median_seconds"] > 0
    tercet.fail(f"run sum.tct {INPUTS} --device reference --output-dir out", "not an artifact")
    tercet.fail(f"run sum.mlir {INPUTS} --device reference:1 --output-dir out", "no device")
    tercet.fail("check sum.tct", "--artifact")


def test_check_prints_a_row_for_each_output(tercet):
    before = tercet.list_files()
    table = tercet.succeed("check sum.mlir --input b=b.npy --device cpu --device reference")
    assert [row.split()[:6] for row in table.splitlines()[1:]] == [
        [device, "random", output, "f32[2,", "3]", "exact"]
        for device in ["cpu", "reference"]
        for output in ["sum", "same"]
    ]
    assert tercet.list_files() == before
    tercet.fail("check sum.mlir --dim rows=-1", "NAME=SIZE", status=2)
    tercet.fail("check sum.mlir --artifact sum.tct --cpu x86-64", "excludes", status=2)
