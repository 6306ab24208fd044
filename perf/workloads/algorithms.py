"""Operators whose speed is a matter of the algorithm: selection, compaction and the FFT.

They are timed on one thread.
"""

from functools import partial
from pathlib import Path

import numpy as np
from onnx import TensorProto
from onnx.helper import make_node

from perf.harness.cases import Case, Model, random_floats, save_model
from perf.peers import torch_engine
from perf.peers.engines import Inputs, Tolerance


def make_input(*shape: int) -> Inputs:
    return {"x": random_floats(*shape)}


def list_cases(*shapes: tuple[int, ...]) -> list[Case]:
    return [Case("x".join(map(str, shape)), partial(make_input, *shape), 1) for shape in shapes]


def top_k(k: int, *shapes: tuple[int, int]) -> Model:
    def write(directory: Path) -> Path:
        return save_model(
            directory / "topk.onnx",
            [make_node("TopK", ["x", "k"], ["y", "y_indices"])],
            {"x": ["rows", "columns"]},
            {"k": np.array([k])},
            types={"y_indices": TensorProto.INT64},
        )

    return Model(f"top-{k}", write, list_cases(*shapes), threads=1, in_pytorch=torch_engine.top_k)


def fourier_transform(length: int, batches: list[int]) -> Model:
    def write(directory: Path) -> Path:
        nodes = [make_node("DFT", ["x"], ["y"], axis=1)]
        return save_model(directory / "dft.onnx", nodes, {"x": ["batch", length, 2]}, {}, opset=17)

    return Model(
        "dft",
        write,
        list_cases(*((batch, length, 2) for batch in batches)),
        # Of a bin's usual size.
        tolerance=Tolerance(1e-4 * length**0.5, is_rms=True),
        threads=1,
        in_pytorch=torch_engine.fourier_transform,
    )


def write_non_zero(directory: Path) -> Path:
    nodes, inputs = [make_node("NonZero", ["x"], ["y"])], ["rows", "columns"]
    return save_model(
        directory / "nonzero.onnx", nodes, {"x": [*inputs]}, {}, types={"y": TensorProto.INT64}
    )


def make_sparse(rows: int, columns: int, percent: int) -> Inputs:
    is_set = np.random.default_rng(percent).random((rows, columns)) < percent / 100
    return {"x": is_set.astype(np.float32)}


ALGORITHMS = [
    top_k(50, (1, 150000), (4, 32000)),
    top_k(8, (512, 256)),
    top_k(200, (1, 1000000)),
    fourier_transform(4096, [1, 16]),
    fourier_transform(400, [100]),
    fourier_transform(65536, [1]),
    Model(
        "non-zero",
        write_non_zero,
        [
            Case("{}x{}-{}%".format(*each), partial(make_sparse, *each), 1)
            for each in [(1000, 1000, 50), (1000, 1000, 1), (100, 300, 10)]
        ],
        threads=1,
        in_pytorch=torch_engine.non_zero,
    ),
]
