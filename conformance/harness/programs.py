"""Drives the `tercet` command as a user does, and compares what it writes."""

import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

from conformance.harness.tensor_files import read_tensor, write_tensor

EVERY_TARGET = ("--target=cpu,vulkan,hopper", "--hopper=ptx")
# The tests need these on any machine, GPU or not.
REQUIRED_DEVICES = ("cpu", "vulkan", "hopper-sim")
# The results of `tercet check` that mean that values were compared, and agree.
AGREEMENTS = frozenset({"exact", "bounded", "sampled"})


class Refused(Exception):
    """The command ended with exit status 1; the argument is its message."""


class Undecided(AssertionError):
    """`tercet check` ended with exit status 3."""

    def __init__(self, table: str, message: str) -> None:
        super().__init__(table + message)
        self.table = table


def tercet(*arguments: str | Path) -> str:
    """Gives the output, and raises `Refused` for an error.

    Fails the test for a crash, and for a check that is not decided.
    """
    result = subprocess.run(
        [os.environ["TERCET"], *arguments], capture_output=True, errors="replace", timeout=300
    )
    if result.returncode == 3:
        raise Undecided(result.stdout, result.stderr)
    assert result.returncode in (0, 1), f"exit status {result.returncode}: {result.stderr}"
    if result.returncode:
        assert len(result.stderr.splitlines()) < 100, result.stderr[:4000]
        raise Refused(result.stderr)
    assert "warning" not in result.stderr, result.stderr
    return result.stdout


def name_inputs(inputs: Sequence[Path]) -> list[str]:
    return [f"--input={position}={path}" for position, path in enumerate(inputs)]


@functools.cache
def require_devices() -> None:
    """Fails the test if a driver does not load, since `check` would leave its device out."""
    listing = tercet("devices")
    for device in REQUIRED_DEVICES:
        assert re.search(f"^{device}:0 ", listing, re.MULTILINE), f"no {device}:\n{listing}"


def list_results(table: str) -> list[str]:
    """The `result` column of what `tercet check` prints."""
    return [re.split("  +", row)[4] for row in table.split("\n\n")[0].splitlines()[1:]]


def check_files(
    model: Path, inputs: Sequence[Path], *flags: str | Path, allow: Collection[str] = ()
) -> str:
    """Fails the test unless values are compared, and every device agrees. Gives the table.

    A test that expects other results names them in `allow`: "empty", "both fail", "UNDECIDED".
    """
    if not any(str(flag).startswith("--device") for flag in flags):
        require_devices()
    try:
        return tercet("check", model, "--whole", *name_inputs(inputs), *flags)
    except Undecided as undecided:
        results = set(list_results(undecided.table))
        if not results or results - AGREEMENTS - set(allow):
            raise
        return undecided.table
    except Refused as disagreement:
        raise AssertionError(disagreement) from None


def run_files(
    program: Path, inputs: Sequence[Path], directory: Path, *flags: str
) -> list[np.ndarray]:
    """Runs a model or an artifact, writing into the new `directory`."""
    tercet("run", program, *name_inputs(inputs), "--output-dir", directory, *flags)
    return [read_tensor(path) for path in sorted(directory.iterdir(), key=lambda p: int(p.stem))]


class Program:
    """A model that is compiled once and called many times.

    Each call is also made on the other devices and the reference, which must agree or fail too.
    It gives the outputs, so the test sees which are empty. Any other must be decided, unless the
    call says `may_be_undecided`.
    """

    def __init__(self, model: Path, *flags: str) -> None:
        self.model = model
        self.artifact = model.with_suffix(".tct")
        try:
            tercet("compile", model, "-o", self.artifact, *EVERY_TARGET, *flags)
        except Refused:
            assert not self.artifact.exists()
            raise

    def run(self, *inputs: np.ndarray | np.generic, flags: Sequence[str] = ()) -> list[np.ndarray]:
        """On one device alone."""
        with tempfile.TemporaryDirectory(dir=self.artifact.parent) as name:
            files = [write_tensor(Path(name, str(i)), value) for i, value in enumerate(inputs)]
            return run_files(self.artifact, files, Path(name, "outputs"), *flags)

    def __call__(
        self,
        *inputs: np.ndarray | np.generic,
        flags: Sequence[str] = (),
        may_be_undecided: bool = False,
    ) -> list[np.ndarray]:
        require_devices()
        with tempfile.TemporaryDirectory(dir=self.artifact.parent) as name:
            files = [write_tensor(Path(name, str(i)), value) for i, value in enumerate(inputs)]
            try:
                outputs = run_files(self.artifact, files, Path(name, "outputs"), *flags)
            except Refused:
                for device in "reference", "vulkan", "hopper-sim":
                    program = self.model if device == "reference" else self.artifact
                    with pytest.raises(
                        Refused, match=r"^(?!.*(failed with code|validation layer|no code for))"
                    ):
                        run_files(program, files, Path(name, "outputs"), f"--device={device}")
                raise
            allow = ["empty", *["UNDECIDED"] * may_be_undecided]
            check_files(self.model, files, "--artifact", self.artifact, *flags, allow=allow)
            return outputs


def parse_onnx(text: str, opset: int = 21) -> onnx.ModelProto:
    """Parses ONNX's text form, in which `local` is the domain of functions."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(header + text)


def compile_onnx(directory: Path, model: onnx.ModelProto, *flags: str) -> Program:
    path = directory / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return Program(path, *flags)


def compile_mlir(directory: Path, text: str, *flags: str) -> Program:
    path = directory / "model.mlir"
    path.write_bytes(text.encode())
    return Program(path, *flags)


def normal(*shape: int) -> np.ndarray:
    """Repeatable f32 values, which differ from shape to shape."""
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape, np.float32)


def assert_outputs(
    actual: Sequence[np.ndarray],
    expected: Sequence[np.ndarray | np.generic],
    rtol: float = 1e-5,
    atol: float = 1e-5,
) -> None:
    """Types and shapes must be equal, and so must all values but floats."""
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if "float" not in wanted.dtype.name:
            np.testing.assert_array_equal(got, wanted)
        else:
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol, atol)
