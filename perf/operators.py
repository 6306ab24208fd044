"""Single operators, their shapes, and the speed that each should reach. M is always dynamic."""

from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
from onnx.helper import make_node

from perf.cases import Case, Model, random_floats, save_model
from perf.engines import Inputs

SIDE = 4096
BLOCK = 32


def save_matmul(path: Path, weight: np.ndarray, *, constant: bool = True) -> Path:
    k, n = weight.shape
    inputs: dict[str, list[int | str]] = {"a": ["m", k]} | ({} if constant else {"b": [k, n]})
    nodes = [make_node("MatMul", ["a", "b"], ["y"])]
    return save_model(path, nodes, inputs, {"b": weight} if constant else {})


def matmul(m: int, k: int, n: int, *, constant: bool) -> Model:
    def weight() -> np.ndarray:
        return random_floats(k, n) / np.float32(k**0.5)

    def inputs() -> Inputs:
        return {"a": random_floats(m, k)} | ({} if constant else {"b": weight()})

    return Model(
        "matmul-constant" if constant else "matmul-input",
        lambda directory: save_matmul(directory / "matmul.onnx", weight(), constant=constant),
        [Case(f"{m}x{k}x{n}", inputs, 0.95)],
    )


def make_activations(m: int) -> Inputs:
    """Each block quantises to int8 exactly, so that engines cannot differ in how they round."""
    levels = np.random.default_rng(m).integers(-127, 128, (m, SIDE))
    levels[:, ::BLOCK] = 127
    return {"a": (levels / 64).astype(np.float32)}


def matmul_nbits(bits: int, accuracy_level: int, goals: dict[int, float | None]) -> Model:
    def write(directory: Path) -> Path:
        shape = (SIDE, SIDE // BLOCK, BLOCK * bits // 8)
        weights = {
            "b": np.random.default_rng(bits).integers(0, 256, shape, np.uint8),
            "scales": abs(random_floats(*shape[:2])) / np.float32(2**bits * 32),
        }
        node = make_node(
            "MatMulNBits",
            ["a", *weights],
            ["y"],
            domain="com.microsoft",
            K=SIDE,
            N=SIDE,
            bits=bits,
            block_size=BLOCK,
            accuracy_level=accuracy_level,
        )
        return save_model(directory / "nbits.onnx", [node], {"a": ["m", SIDE]}, weights)

    cases = [Case(f"{m}x{SIDE}x{SIDE}", partial(make_activations, m), g) for m, g in goals.items()]
    return Model(f"int{bits}-{'int8' if accuracy_level == 4 else 'f32'}", write, cases)


def microscaled(name: str, dtype: type[np.generic]) -> Model:
    """ONNX Runtime has no kernel for these, so the peer is Tercet on the same weight in f32."""

    def weights() -> Inputs:
        exponents = np.random.default_rng(0).integers(-8, -5, (SIDE // BLOCK, SIDE))
        return {
            "elements": (2 * random_floats(SIDE, SIDE)).astype(dtype),
            "scales": (2.0**exponents).astype(ml_dtypes.float8_e8m0fnu),
        }

    def write(directory: Path) -> Path:
        nodes = [
            make_node(
                "DequantizeLinear",
                ["elements", "scales"],
                ["b"],
                axis=0,
                block_size=BLOCK,
                output_dtype=1,
            ),
            make_node("MatMul", ["a", "b"], ["y"]),
        ]
        return save_model(directory / "mx.onnx", nodes, {"a": ["m", SIDE]}, weights(), opset=25)

    def write_twin(directory: Path) -> Path:
        elements, scales = (value.astype(np.float32) for value in weights().values())
        return save_matmul(directory / "twin.onnx", elements * scales.repeat(BLOCK, axis=0))

    cases = [
        Case(f"{m}x{SIDE}x{SIDE}", partial(make_activations, m), goal)
        for m, goal in [(1, 2.0), (256, None)]
    ]
    return Model(name, write, cases, obtain_twin=write_twin)


def write_scatter(directory: Path) -> Path:
    inputs: dict[str, list[int | str]] = {
        "cache": ["rows", 1024],
        "indices": ["m", 1],
        "updates": ["m", 1024],
    }
    nodes = [make_node("ScatterND", list(inputs), ["y"])]
    return save_model(directory / "scatter.onnx", nodes, inputs, {})


def make_scatter_inputs(rows: int) -> Inputs:
    return {
        "cache": random_floats(rows, 1024),
        "indices": np.random.default_rng(rows).choice(rows, (8, 1), replace=False),
        "updates": random_floats(8, 1024),
    }


SMALL, LARGE = (partial(make_scatter_inputs, rows) for rows in (1024, 65536))

OPERATORS = [
    *(
        matmul(m, k, n, constant=constant)
        for m, k, n in [(1024, 1024, 1024), (1, 4096, 4096), (333, 768, 3072)]
        for constant in (True, False)
    ),
    matmul_nbits(4, 0, {1: 2.5, 8: None, 256: 1.0}),
    matmul_nbits(4, 4, {1: 1.0, 8: None, 256: 1.0}),
    matmul_nbits(8, 0, {1: None, 256: None}),
    matmul_nbits(8, 4, {1: None, 256: None}),
    microscaled("mxfp4", ml_dtypes.float4_e2m1fn),
    microscaled("mxfp8", ml_dtypes.float8_e4m3fn),
    Model(
        "scatter",
        write_scatter,
        [
            Case("1024x1024", SMALL),
            Case("65536x1024", LARGE),
            Case("65536-beside-1024", LARGE, 0.5, make_other_inputs=SMALL),
        ],
        measures=("memory",),
        donates=True,
    ),
]
