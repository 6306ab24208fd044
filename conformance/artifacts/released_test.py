"""Artifacts that a released commit wrote still open, whole, and give the same results and errors.

Commit 0360aca wrote those of `format1/` from the programs beside them, with `--cpu x86-64` and:

    lookup.tct        --target cpu,vulkan,hopper --hopper ptx
    append.tct        the same, and --donate 0=0
    lookup-split.tct  --split tensor --device cpu,cpu
"""

import json
from pathlib import Path

import numpy as np
import pytest

from conformance.harness.programs import (
    REQUIRED_DEVICES,
    Refused,
    assert_outputs,
    run_files,
    tercet,
)
from conformance.harness.tensor_files import write_tensor

FOLDER = Path("conformance/artifacts/format1")
TABLE = np.arange(20, dtype=np.float32).reshape(5, 4)
WEIGHT = np.arange(1, 13, dtype=np.float32).reshape(4, 3)


def run(directory, name, device, *inputs):
    files = [write_tensor(directory / str(i), value) for i, value in enumerate(inputs)]
    return run_files(FOLDER / name, files, directory / "outputs", f"--device={device}")


@pytest.mark.parametrize(
    ("name", "device"),
    [*(("lookup.tct", device) for device in REQUIRED_DEVICES), ("lookup-split.tct", "cpu,cpu")],
)
def test_weights_and_checks(tmp_path, name, device):
    rows = np.arange(11) % 5
    assert_outputs(run(tmp_path, name, device, TABLE, rows), [TABLE[rows] @ WEIGHT], 0, 0)
    with pytest.raises(Refused, match=r"lookup\.mlir:13:16: index 7 is out of range .* size 5"):
        run(tmp_path, name, device, TABLE, np.array([0, 7]))


@pytest.mark.parametrize("device", REQUIRED_DEVICES)
def test_update_in_place(tmp_path, device):
    new, expected = np.ones((2, 4), np.float32), TABLE.copy()
    expected[[3, 1]] = 1
    outputs = run(tmp_path, "append.tct", device, TABLE, np.array([[3], [1]]), new)
    assert_outputs(outputs, [expected], 0, 0)
    with pytest.raises(Refused, match=r"append\.mlir:3:11: index 9 is out of range"):
        run(tmp_path, "append.tct", device, TABLE, np.array([[3], [9]]), new)


def test_inspect():
    report = json.loads(tercet("inspect", FOLDER / "lookup.tct", "--json"))
    assert [target["name"] for target in report["targets"]] == ["cpu", "vulkan", "hopper"]
    assert report["targets"][0]["paths"] == ["general", "tiles of a packed weight"]
    assert "(hopper: " in tercet("inspect", FOLDER / "lookup.tct")
