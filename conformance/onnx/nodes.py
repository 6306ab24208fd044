"""The node tests that the onnx package carries, and the list of those that are refused."""

import functools
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    check_files,
    require_devices,
    run_files,
    tercet,
)

ROOT = Path(onnx.__file__).parent / "backend/test/data/node"
NAMES = sorted(path.name for path in ROOT.iterdir())
# The exact result fails these: where it is 0, the stored one has 1.9e-7 of rounding. Tercet is held
# to the exact one, and they do not count as passed.
MISROUNDED = ["test_dft_inverse", "test_dft_inverse_opset19"]
# The same goes for these, whose stored corners are not aligned. ONNX 1.24 corrects them.
MISALIGNED = [f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("cubic", "linear")]
# These store one engine's random numbers, so only their types and shapes can be compared.
RANDOM = [name for name in NAMES if name.startswith("test_bernoulli")]
MISSTATED = MISROUNDED + MISALIGNED


@dataclass(frozen=True)
class Refusal:
    case: str
    # A part of the error.
    message: str
    # Every device, if there are none.
    devices: tuple[str, ...]


def parse_refusals(text: str) -> list[Refusal]:
    refusals, message, devices = [], "", ""
    for line in text.splitlines():
        if heading := re.fullmatch(r"\[(.*)\](?: on (.+))?", line):
            message, devices = heading.groups("")
        elif line and not line.startswith("#"):
            refusals.append(Refusal(line, message, tuple(devices.split())))
    return refusals


REFUSALS = parse_refusals(Path(__file__).with_name("refused.txt").read_text())


def find_refusal(case: str, device: str) -> str | None:
    for refusal in REFUSALS:
        if refusal.case == case and device in (refusal.devices or [device]):
            return refusal.message
    return None


def list_devices() -> list[str]:
    """One of each kind that this machine has, the reference among them."""
    require_devices()
    return list(dict.fromkeys(re.findall(r"^([\w-]+):\d", tercet("devices"), re.MULTILINE)))


@functools.cache
def list_operators(case: str) -> list[str]:
    return [node.op_type for node in onnx.load(ROOT / case / "model.onnx").graph.node]


def list_files(case: str, kind: str) -> list[Path]:
    files = (ROOT / case / "test_data_set_0").glob(f"{kind}_*.pb")
    return sorted(files, key=lambda path: int(path.stem.split("_")[1]))


def read_arrays(case: str, kind: str) -> list[np.ndarray]:
    """Tercet gives a sequence as one output for each of its tensors."""
    arrays = []
    declared = getattr(onnx.load(ROOT / case / "model.onnx").graph, kind)
    for file, value in zip(list_files(case, kind), declared, strict=True):
        if value.type.HasField("sequence_type"):
            arrays += onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes()))
        else:
            arrays.append(onnx.numpy_helper.to_array(onnx.load_tensor(file)))
    return arrays


def evaluate_in_f64(case: str) -> np.ndarray:
    model = onnx.load(ROOT / case / "model.onnx")
    inputs = [x.astype(float) if x.dtype.kind == "f" else x for x in read_arrays(case, "input")]
    if case in MISALIGNED:
        # The evaluator aligns them if it is given the sizes in place of the scales.
        model.graph.node[0].input.insert(2, "")
        inputs[1] = np.array(read_arrays(case, "output")[0].shape)
    evaluator = ReferenceEvaluator(model)
    (output,) = evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))
    return np.asarray(output)


def run(case: str, device: str, directory: Path) -> None:
    """Raises `Refused` for an error, and `AssertionError` for a wrong value or a crash."""
    program = model = ROOT / case / "model.onnx"
    if device != "reference":
        program = directory / "model.tct"
        tercet("compile", model, "-o", program, "--target", device.removesuffix("-sim"))
    inputs = list_files(case, "input")
    actual = run_files(program, inputs, directory / "outputs", f"--device={device}")
    expected = read_arrays(case, "output")
    is_bfloat16 = any(output.dtype == ml_dtypes.bfloat16 for output in expected)
    # These are the tolerances of ONNX's own test runner.
    rtol, atol = 2**-6 if is_bfloat16 else 1e-3, 1e-7
    if case in MISSTATED:
        exact = evaluate_in_f64(case).astype(np.float32)
        assert not np.allclose(exact, expected[0], rtol, atol), "its stored output is right"
        expected = [exact]
    if case in RANDOM:
        assert (actual[0].dtype, actual[0].shape) == (expected[0].dtype, expected[0].shape)
        assert np.isin(actual[0], [0, 1]).all()
    else:
        assert_outputs(actual, expected, rtol, atol)
    if program != model:
        check_files(model, inputs, "--artifact", program, f"--device={device}", allow=["empty"])


def passes(case: str, device: str) -> bool:
    """Raises `AssertionError` unless the list of refusals says the same."""
    listed = find_refusal(case, device)
    try:
        with tempfile.TemporaryDirectory() as directory:
            run(case, device, Path(directory))
    except Refused as error:
        assert listed is not None and listed in str(error), f"it is refused: {error}"
        return False
    assert listed is None, "it passes, although it is listed as refused"
    return True
