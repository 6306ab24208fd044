"""Single operators other than matmul."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node

from perf.harness.cases import Case, Model, random_floats, save_model
from perf.peers import torch_engine
from perf.peers.engines import Inputs

Sizes = dict[str, int]


def operator(
    name: str,
    nodes: list[onnx.NodeProto],
    inputs: dict[str, list[int | str]],
    weights: Inputs,
    cases: list[tuple[Sizes, int]],
    opset: int = 21,
    least_ratio: float = 0.95,
) -> Model:
    """A case gives the dynamic sizes and the flops. It is named by its first input's shape."""

    def make_case(sizes: Sizes, flops: int) -> Case:
        shapes = {
            key: [sizes[size] if isinstance(size, str) else size for size in shape]
            for key, shape in inputs.items()
        }

        def make_inputs() -> Inputs:
            return {k: np.roll(random_floats(*s), i) for i, (k, s) in enumerate(shapes.items())}

        first = next(iter(shapes.values()))
        return Case("x".join(map(str, first)), make_inputs, least_ratio, flops)

    return Model(
        name,
        lambda directory: save_model(directory / f"{name}.onnx", nodes, inputs, weights, opset),
        [make_case(*case) for case in cases],
    )


def convolution(channels: int, filters: int, side: int, window: int, stride: int) -> Model:
    depth = channels * window**2
    node = make_node(
        "Conv", ["x", "w", "bias"], ["y"], pads=[window // 2] * 4, strides=[stride] * 2
    )
    weight = random_floats(filters, channels, window, window) / np.float32(depth**0.5)
    return operator(
        f"conv{window}x{window}",
        [node],
        {"x": ["batch", channels, side, side]},
        {"w": weight, "bias": random_floats(filters)},
        [({"batch": 1}, 2 * depth * filters * (side // stride) ** 2)],
    )


ATTENTION = operator(
    "attention",
    [
        make_node("Transpose", ["k"], ["keys"], perm=[0, 1, 3, 2]),
        make_node("MatMul", ["q", "keys"], ["scores"]),
        make_node("Mul", ["scores", "factor"], ["scaled"]),
        make_node("Softmax", ["scaled"], ["shares"]),
        make_node("MatMul", ["shares", "v"], ["y"]),
    ],
    {name: ["batch", 12, "length", 64] for name in "qkv"},
    {"factor": np.array(0.125, np.float32)},
    [({"batch": 1, "length": length}, 4 * 12 * 64 * length**2) for length in (128, 1024)],
)


def causal_attention(heads: int, width: int, lengths: list[int]) -> Model:
    model = operator(
        "causal-attention",
        [make_node("Attention", ["q", "k", "v"], ["y"], is_causal=1)],
        {name: ["batch", heads, "length", width] for name in "qkv"},
        {},
        [({"batch": 1, "length": length}, 2 * heads * width * length**2) for length in lengths],
        opset=23,
        least_ratio=1.4,
    )
    return replace(model, measures=("memory",), in_pytorch=torch_engine.causal_attention)


SOFTMAX = operator(
    "softmax",
    [make_node("Softmax", ["x"], ["y"])],
    {"x": ["rows", "columns"]},
    {},
    [({"rows": 1536, "columns": 128}, 0), ({"rows": 16, "columns": 50257}, 0)],
)

LAYER_NORM = operator(
    "layer-norm",
    [make_node("LayerNormalization", ["x", "gain", "bias"], ["y"])],
    {"x": ["rows", 768]},
    {"gain": random_floats(768), "bias": -random_floats(768)},
    [({"rows": 1024}, 0)],
)


def write_scatter(directory: Path) -> Path:
    inputs: dict[str, list[int | str]] = {
        "cache": ["rows", 1024],
        "indices": ["m", 1],
        "updates": ["m", 1024],
    }
    nodes = [make_node("ScatterND", list(inputs), ["y"])]
    types: dict[str, int] = {"indices": onnx.TensorProto.INT64}
    return save_model(directory / "scatter.onnx", nodes, inputs, {}, types=types)


def make_scatter_inputs(rows: int) -> Inputs:
    return {
        "cache": random_floats(rows, 1024),
        "indices": np.random.default_rng(rows).choice(rows, (8, 1), replace=False),
        "updates": random_floats(8, 1024),
    }


SCATTER = Model(
    "scatter",
    write_scatter,
    [Case(f"{rows}x1024", partial(make_scatter_inputs, rows)) for rows in (1024, 65536)],
    measures=("memory",),
    donates=True,
)

OPERATORS = [
    SCATTER,
    SOFTMAX,
    LAYER_NORM,
    ATTENTION,
    causal_attention(8, 64, [512, 3000]),
    causal_attention(4, 128, [2048]),
    convolution(3, 64, 224, 7, 2),
    convolution(64, 64, 56, 3, 1),
    convolution(1024, 256, 14, 1, 1),
]
