"""Inputs and models for tests whose every sum is exact, so that results match bit for bit."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper


def whole(*shape: int) -> np.ndarray:
    """Small whole numbers, as f32."""
    return np.random.default_rng([len(shape), *shape]).integers(-4, 5, shape).astype(np.float32)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: dict[str, Sequence[int | str]],
    outputs: dict[str, int],
    weights: dict[str, np.ndarray],
) -> onnx.ModelProto:
    """Inputs are given by their shapes and outputs by their ranks. All are f32."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, 1, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, 1, [None] * rank) for name, rank in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def assert_same(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
