"""The node tests that the onnx package carries.

PART is `sample`, a few cases of each operator, or `rest`. SHARD is `INDEX/COUNT`.
"""

import os
import zlib
from collections import defaultdict
from pathlib import Path

import ml_dtypes
import onnx
import pytest

from conformance.harness import Refused, assert_outputs, check_files, run_files, tercet

ROOT = Path(onnx.__file__).parent / "backend/test/data/node"
CASES_PER_OPERATOR = 2


def read_refusals() -> dict[str, str]:
    """Maps each case that is refused to text that the message must hold."""
    refusals, message = {}, ""
    for line in Path("conformance/onnx_refused.txt").read_text().splitlines():
        if line.startswith("["):
            message = line[1:-1]
        elif line and not line.startswith("#"):
            refusals[line] = message
    return refusals


def select_cases() -> list[str]:
    names = sorted(path.name for path in ROOT.iterdir())
    by_operator = defaultdict(list)
    for name in sorted(names, key=lambda name: (name in REFUSALS, zlib.crc32(name.encode()))):
        nodes = onnx.load(ROOT / name / "model.onnx").graph.node
        if len(nodes) == 1:
            by_operator[nodes[0].op_type].append(name)
    sample = {name for cases in by_operator.values() for name in cases[:CASES_PER_OPERATOR]}
    part = [name for name in names if (name in sample) == (os.environ["PART"] == "sample")]
    index, count = map(int, os.environ["SHARD"].split("/"))
    return part[index::count]


REFUSALS = read_refusals()


def test_refusals_name_real_cases() -> None:
    assert [name for name in REFUSALS if not (ROOT / name).is_dir()] == []


@pytest.mark.parametrize("name", select_cases())
def test_node(name: str, tmp_path: Path) -> None:
    model, data = ROOT / name / "model.onnx", ROOT / name / "test_data_set_0"

    def list_files(kind: str) -> list[Path]:
        return sorted(data.glob(f"{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))

    if name in REFUSALS:
        with pytest.raises(Refused) as refusal:
            run_files(model, list_files("input"), tmp_path / "outputs")
        assert REFUSALS[name] in str(refusal.value)
        return

    inputs, artifact = list_files("input"), tmp_path / "model.tct"
    expected = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in list_files("output")]
    is_bfloat16 = any(output.dtype == ml_dtypes.bfloat16 for output in expected)
    tercet("compile", model, "-o", artifact)
    for device, program in {"cpu": artifact, "reference": model}.items():
        actual = run_files(program, inputs, tmp_path / device, f"--device={device}")
        # These are the tolerances of ONNX's own test runner.
        assert_outputs(actual, expected, rtol=2**-6 if is_bfloat16 else 1e-3, atol=1e-7)
    check_files(model, inputs, "--artifact", artifact)
