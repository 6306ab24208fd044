"""What a comparison is made of."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from perf.harness.results import Row
from perf.peers.engines import TOLERANCE, Inputs, Tolerance
from perf.peers.torch_engine import Forward


@dataclass(frozen=True)
class Case:
    shape: str
    make_inputs: Callable[[], Inputs]
    # The goal for the fastest peer's time over Tercet's.
    least_ratio: float = 0.95
    # The least that a call must compute and read, to set beside the machine's limits.
    flops: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Model:
    """Compiled once for all of its cases."""

    name: str
    # Is given a scratch directory.
    obtain: Callable[[Path], Path]
    cases: list[Case]
    # What is compared besides speed: "memory", "compile".
    measures: tuple[str, ...] = ()
    # The first output takes over the first input's buffer.
    donates: bool = False
    # It repeats one layer so often, with other weights. Times are for one.
    layers: int = 1
    tolerance: Tolerance = TOLERANCE
    # Unless it takes as many as the others do.
    threads: int | None = None
    # Without it, PyTorch is left out.
    in_pytorch: Callable[..., Forward] | None = None
    # For a model that is not timed by one call with fixed inputs.
    own_comparison: Callable[["Model", argparse.Namespace], Iterator[Row]] | None = None


def random_floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def save_model(
    path: Path,
    nodes: list[onnx.NodeProto],
    inputs: dict[str, list[int | str]],
    weights: Inputs,
    opset: int = 21,
    types: dict[str, int] | None = None,
) -> Path:
    """The outputs' names start with `y`. They and the inputs are f32, unless `types` has them."""

    def declare(name: str, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
        element = (types or {}).get(name, onnx.TensorProto.FLOAT)
        return helper.make_tensor_value_info(name, element, shape)

    outputs = [name for node in nodes for name in node.output if name.startswith("y")]
    free = [None] * len(next(iter(inputs.values())))
    graph = helper.make_graph(
        nodes,
        path.stem,
        [declare(name, shape) for name, shape in inputs.items()],
        [declare(name, free) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=version), path)
    return path
