"""What a comparison is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from perf.engines import Inputs


@dataclass(frozen=True)
class Case:
    shape: str
    make_inputs: Callable[[], Inputs]
    # The peer's time over Tercet's. A case without one is still checked and timed.
    least_ratio: float | None = None
    # Inputs on which the peer is Tercet itself, with the same model. Results are not compared.
    make_other_inputs: Callable[[], Inputs] | None = None


@dataclass(frozen=True)
class Model:
    """Compiled once for all of its cases."""

    name: str
    # Is given a scratch directory.
    obtain: Callable[[Path], Path]
    cases: list[Case]
    # What is compared besides speed: "memory", "compile".
    measures: tuple[str, ...] = ()
    # A model with the same results that Tercet runs as the peer, in place of ONNX Runtime.
    obtain_twin: Callable[[Path], Path] | None = None
    # The first output takes over the first input's buffer.
    donates: bool = False


def random_floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def save_model(
    path: Path,
    nodes: list[onnx.NodeProto],
    inputs: dict[str, list[int | str]],
    weights: Inputs,
    opset: int = 21,
) -> Path:
    """The output is the matrix `y`. Inputs are f32, but for `indices`."""
    graph = helper.make_graph(
        nodes,
        path.stem,
        [
            helper.make_tensor_value_info(
                name, onnx.TensorProto.INT64 if name == "indices" else onnx.TensorProto.FLOAT, shape
            )
            for name, shape in inputs.items()
        ],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None, None])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=version), path)
    return path
