"""`tercet tune`, and compiling with what it writes."""

import json
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def tuning(tercet, summing):
    report = tercet.succeed("tune sum.mlir --dim rows=5000 -o tuning.json")
    written = json.loads(Path("tuning.json").read_text())
    assert "of 1 kernels" in report and len(written["kernels"]) == 1
    assert written["format"] == "tercet-tuning-1"
    return written


def write(tuning, **kernel):
    kernels = [tuning["kernels"][0] | kernel]
    Path("tuning.json").write_text(json.dumps(tuning | {"kernels": kernels}))


def test_a_tuned_model_gives_the_same_result(tercet, summing, tuning):
    tercet.succeed(
        "run sum.mlir --tuning tuning.json --input a=a.npy --input b=b.npy --output-dir out"
    )
    np.testing.assert_array_equal(np.load("out/0.npy"), sum(summing))


def test_a_configuration_is_taken_or_refused(tercet, tuning):
    write(tuning, configuration="loops width=1")
    tercet.succeed("compile sum.mlir --tuning tuning.json -o a.tct")
    assert "loops width=1" in tercet.succeed("inspect a.tct --json")
    write(tuning, configuration="loops width=3")
    tercet.fail("compile sum.mlir --tuning tuning.json -o a.tct", "width")


def test_an_entry_for_another_kernel_is_reported(tercet, tuning):
    write(tuning, key="0" * 16, configuration="loops width=1")
    assert (
        "match no kernel" in tercet.run("compile sum.mlir --tuning tuning.json -o a.tct", 0).stderr
    )
    assert '"loops width=1"' not in tercet.succeed("inspect a.tct --json")


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format": "tercet-tuning-1", "kernels": [1]}'])
def test_a_damaged_file_is_refused(tercet, summing, text):
    Path("tuning.json").write_text(text)
    tercet.fail("compile sum.mlir --tuning tuning.json -o a.tct", "tuning.json")


def test_refusals(tercet, summing):
    tercet.fail("tune sum.tct -o tuning.json", "needs its .onnx")
    tercet.fail("tune sum.mlir --dim rows=5 -o sum.mlir", "sum.mlir")
    tercet.fail("compile sum.mlir --tuning absent.json -o a.tct", "absent.json")
