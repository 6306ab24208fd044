"""Tercet and ONNX Runtime behind one interface, both called in this process."""

import ctypes
import os
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import ml_dtypes
import numpy as np

Inputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class Tolerance:
    """The most that two results may differ."""

    limit: float
    # In the root of the mean square, and not in each element.
    is_rms: bool = False


TOLERANCE = Tolerance(1e-4)


class Engine(Protocol):
    def prepare(self, inputs: Inputs) -> Callable[[], object]:
        """Returns a function that makes one call, on `inputs` where they lie."""

    def run(self, inputs: Inputs) -> list[np.ndarray]: ...


def find_difference(
    actual: list[np.ndarray], expected: list[np.ndarray], tolerance: Tolerance = TOLERANCE
) -> float:
    """The largest absolute one. It is an error if that is past the tolerance."""
    largest = 0.0
    for ours, theirs in zip(actual, expected, strict=True):
        if ours.shape != theirs.shape:
            raise RuntimeError(f"got shape {ours.shape}, expected {theirs.shape}")
        errors = np.abs(ours.astype(np.float64) - theirs.astype(np.float64))
        difference = float(errors.max())
        error = np.sqrt(np.square(errors).mean()) if tolerance.is_rms else difference
        # Written so that NaN fails too.
        if not error <= tolerance.limit:
            raise RuntimeError(f"results differ by {error:.1e}, more than {tolerance.limit:.0e}")
        largest = max(largest, difference)
    return largest


class OnnxRuntime:
    def __init__(self, model: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def prepare(self, inputs: Inputs) -> Callable[[], object]:
        return lambda: self.session.run(None, inputs)

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        return self.session.run(None, inputs)


class Tercet:
    """Goes through the C API of `library`, or of the one that TERCET_LIBRARY names."""

    def __init__(
        self,
        artifact: Path,
        threads: int,
        *,
        donates: bool = False,
        device: str = "cpu",
        library: Path | None = None,
    ) -> None:
        self.library = ctypes.CDLL(os.path.abspath(library or os.environ["TERCET_LIBRARY"]))
        self.owned: list[tuple[str, c_void_p]] = []
        self.program = self.create("Program", c_char_p(bytes(artifact)), verb="Load")
        options = self.create("SessionOptions")
        self.do("SessionOptionsSetThreads", options, c_int32(threads))
        self.do("SessionOptionsSetDevices", options, device.encode())
        self.session = self.create("Session", self.program, options)
        self.inputs, self.outputs = (
            (c_void_p * count)(*(self.create("Tensor") for _ in range(count)))
            for count in (
                self.get(c_size_t, "ProgramGetInputCount", self.program),
                self.get(c_size_t, "ProgramGetOutputCount", self.program),
            )
        )
        if donates:
            self.outputs[0] = self.inputs[0]

    def __del__(self) -> None:
        for kind, handle in getattr(self, "owned", []):
            self.get(None, kind + "Destroy", handle)

    def get(self, result: Any, name: str, *arguments: Any) -> Any:
        function = getattr(self.library, "tercet" + name)
        function.restype = result
        return function(*arguments)

    def do(self, name: str, *arguments: Any) -> None:
        if error := self.get(c_void_p, name, *arguments):
            message = self.get(c_char_p, "ErrorGetMessage", c_void_p(error))
            self.get(None, "ErrorDestroy", c_void_p(error))
            raise RuntimeError(message.decode())

    def create(self, kind: str, *arguments: Any, verb: str = "Create") -> c_void_p:
        handle = c_void_p()
        self.do(kind + verb, *arguments, byref(handle))
        self.owned.append((kind, handle))
        return handle

    def prepare(self, inputs: Inputs) -> Callable[[], object]:
        self.borrowed = inputs
        for name, array in inputs.items():
            position = c_size_t()
            self.do("ProgramFindInput", self.program, name.encode(), byref(position))
            self.do(
                "TensorBorrow",
                c_void_p(self.inputs[position.value]),
                c_int32(_TYPE_CODES[array.dtype]),
                c_size_t(array.ndim),
                (c_int64 * array.ndim)(*array.shape),
                c_void_p(array.ctypes.data),
                c_size_t(array.nbytes),
            )
        arguments = self.inputs, c_size_t(len(self.inputs))
        results = self.outputs, c_size_t(len(self.outputs))
        return lambda: self.do("SessionCall", self.session, *arguments, *results)

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        self.prepare(inputs)()
        return [self.read(c_void_p(output)) for output in self.outputs]

    def read(self, tensor: c_void_p) -> np.ndarray:
        rank = self.get(c_size_t, "TensorGetRank", tensor)
        shape = self.get(POINTER(c_int64), "TensorGetSizes", tensor)[:rank]
        array = np.empty(shape, _TYPES[self.get(c_int32, "TensorGetElementType", tensor)])
        self.do("TensorRead", tensor, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return array


# Those of TercetElementType that the cases use.
_TYPES: dict[int, np.dtype] = {
    5: np.dtype(np.int64),
    11: np.dtype(ml_dtypes.bfloat16),
    12: np.dtype(np.float32),
}
_TYPE_CODES = {dtype: code for code, dtype in _TYPES.items()}
