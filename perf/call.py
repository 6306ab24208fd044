"""Times a warm call of a one-op program through Tercet's and ONNX Runtime's C APIs."""

import ctypes
import os
import statistics
import tempfile
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx.helper import make_node

from perf.harness.cases import random_floats, save_model
from perf.harness.timing import Call, in_new_process, interleave
from perf.peers.compilers import compile_with_tercet
from perf.peers.engines import Tercet, find_difference

CALLS = 10_000
ROUNDS = 7


def repeat(function: Any, *arguments: Any) -> Call:
    loop = ctypes.CDLL(os.path.abspath(os.environ["REPEAT"])).repeat
    loop.restype = c_void_p
    words = (c_void_p * 8)(*(ctypes.cast(argument, c_void_p) for argument in arguments))

    def call() -> None:
        if loop(ctypes.cast(function, c_void_p), words, c_int64(CALLS)):
            raise RuntimeError("a call failed")

    return call


class OrtApi:
    """The wheel has no header, but a function keeps its place in the table for good."""

    CREATE_ENV, CREATE_SESSION, RUN, CREATE_OPTIONS = 3, 7, 9, 10
    CREATE_TENSOR_WITH_DATA, CREATE_CPU_MEMORY_INFO = 49, 69

    def __init__(self) -> None:
        import onnxruntime

        (path,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
        get_base = ctypes.CDLL(str(path)).OrtGetApiBase
        get_base.restype = POINTER(CFUNCTYPE(c_void_p, c_size_t))
        self.table = ctypes.cast(get_base()[0](1), POINTER(c_void_p))

    def create(self, place: int, *arguments: Any) -> c_void_p:
        made = c_void_p()
        function = CFUNCTYPE(c_void_p, *[c_void_p] * (len(arguments) + 1))(self.table[place])
        if function(*arguments, byref(made)):
            raise RuntimeError(f"function {place} of ONNX Runtime's C API failed")
        return made

    def borrow(self, array: np.ndarray) -> Any:
        """A list of one f32 tensor."""
        memory = self.create(self.CREATE_CPU_MEMORY_INFO, 0, 0)
        shape = (c_int64 * array.ndim)(*array.shape)
        place = memory, array.ctypes.data, array.nbytes
        return (c_void_p * 1)(
            self.create(self.CREATE_TENSOR_WITH_DATA, *place, shape, array.ndim, 1)
        )


def race(model: Path, artifact: Path) -> list[list[float]]:
    """Each engine writes into the same output every time."""
    x = random_floats(16)
    y = np.empty_like(x)
    ours = Tercet(artifact, len(os.sched_getaffinity(0)))
    expected = ours.run({"x": x})

    api = OrtApi()
    environment = api.create(api.CREATE_ENV, 2, b"")
    options = api.create(api.CREATE_OPTIONS)
    session = api.create(api.CREATE_SESSION, environment, bytes(model), options)
    inputs, outputs = api.borrow(x), api.borrow(y)
    input_names, output_names = (c_char_p * 1)(b"x"), (c_char_p * 1)(b"y")
    calls = [
        repeat(ours.library.tercetSessionCall, ours.session, ours.inputs, 1, ours.outputs, 1),
        repeat(api.table[api.RUN], session, 0, input_names, inputs, 1, output_names, 1, outputs),
    ]
    calls[1]()
    find_difference([y], expected)
    return interleave(calls, ROUNDS)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        nodes = [make_node("Relu", ["x"], ["y"])]
        model = save_model(Path(directory, "relu.onnx"), nodes, {"x": ["n"]}, {})
        compile_with_tercet(model, artifact := model.with_suffix(".tct"))
        ours, theirs = in_new_process(partial(race, model, artifact))
    for name, times in ("Tercet", ours), ("ONNX Runtime", theirs):
        print(f"{name:<14}{statistics.median(times) / CALLS * 1e9:6.0f} ns")
    ratios = [y / x for x, y in zip(ours, theirs, strict=True)]
    print(f"{'Ratio':<14}{statistics.median(ratios):6.2f}  {min(ratios):.2f}-{max(ratios):.2f}")


if __name__ == "__main__":
    main()
