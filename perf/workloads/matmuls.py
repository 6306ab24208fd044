"""Matmuls in f32 and with quantised weights. M is always dynamic."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
from onnx import TensorProto
from onnx.helper import make_node

from perf.harness.cases import Case, Model, random_floats, save_model
from perf.peers import torch_engine
from perf.peers.engines import Inputs, Tolerance

SIDE = 4096
BLOCK = 32


def count_uncached_layers(weight_bytes: float) -> int:
    """Enough that a weight has left the caches by the time that it is read again."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    cache = max(int(size.read_text().removesuffix("K\n")) for size in sizes) * 1024
    return int(np.ceil(min(6 * cache, 2**30) / weight_bytes))


def list_cases(rows: list[int], k: int, n: int, weight_bytes: float, *, is_f32: bool) -> list[Case]:
    return [
        Case(
            f"{m}x{k}x{n}",
            partial(make_activations, m, k),
            flops=2 * m * k * n * is_f32,
            bytes=int(weight_bytes),
        )
        for m in rows
    ]


def make_activations(m: int, k: int) -> Inputs:
    """Each block quantises to int8 exactly, so that engines cannot differ in how they round."""
    levels = np.random.default_rng(m).integers(-127, 128, (m, k))
    levels[:, ::BLOCK] = 127
    return {"a": (levels / 64).astype(np.float32)}


def vary(weights: Inputs, layers: int) -> Inputs:
    """Each layer's differ, as an engine may keep one copy of those that are equal."""
    return {f"{name}{i}": np.roll(w, i, 0) for name, w in weights.items() for i in range(layers)}


def matmul(
    rows: list[int], k: int, n: int, *, constant: bool = True, uncached: bool = False
) -> Model:
    layers = count_uncached_layers(4 * k * n) if uncached else 1

    def weights() -> Inputs:
        return vary({"b": random_floats(k, n) / np.float32(k**0.5)}, layers)

    def write(directory: Path) -> Path:
        inputs: dict[str, list[int | str]] = {"a": ["m", k]}
        inputs |= {} if constant else {f"b{i}": [k, n] for i in range(layers)}
        nodes = [make_node("MatMul", ["a", f"b{i}"], [f"y{i}"]) for i in range(layers)]
        return save_model(directory / "matmul.onnx", nodes, inputs, weights() if constant else {})

    def add_weights(case: Case) -> Case:
        return replace(case, make_inputs=lambda: case.make_inputs() | weights())

    cases = list_cases(rows, k, n, 4 * k * n, is_f32=True)
    if constant:
        return Model("matmul-constant", write, cases, layers=layers)
    return Model("matmul-input", write, list(map(add_weights, cases)), layers=layers)


def adapted_matmul(m: int, k: int, n: int, rank: int) -> Model:
    """`a @ (w + down @ up)`, a weight with a low-rank adapter."""

    def write(directory: Path) -> Path:
        weights = {
            "w": random_floats(k, n) / np.float32(k**0.5),
            "down": random_floats(k, rank) / np.float32(k**0.5),
            "up": random_floats(rank, n) / np.float32(rank),
        }
        nodes = [
            make_node("MatMul", ["down", "up"], ["change"]),
            make_node("Add", ["w", "change"], ["b"]),
            make_node("MatMul", ["a", "b"], ["y"]),
        ]
        return save_model(directory / "adapter.onnx", nodes, {"a": ["m", k]}, weights)

    return Model("matmul-adapter", write, list_cases([m], k, n, 4 * k * n, is_f32=True))


def matmul_nbits(
    rows: list[int], bits: int, accuracy_level: int, *, uncached: bool = False
) -> Model:
    weight_bytes = SIDE * SIDE * (bits / 8 + 4 / BLOCK)
    layers = count_uncached_layers(weight_bytes) if uncached else 1

    def write(directory: Path) -> Path:
        shape = (SIDE, SIDE // BLOCK, BLOCK * bits // 8)
        weights = {
            "b": np.random.default_rng(bits).integers(0, 256, shape, np.uint8),
            "scales": abs(random_floats(*shape[:2])) / np.float32(2**bits * 32),
        }
        nodes = [
            make_node(
                "MatMulNBits",
                ["a", f"b{i}", f"scales{i}"],
                [f"y{i}"],
                domain="com.microsoft",
                K=SIDE,
                N=SIDE,
                bits=bits,
                block_size=BLOCK,
                accuracy_level=accuracy_level,
            )
            for i in range(layers)
        ]
        return save_model(
            directory / "nbits.onnx", nodes, {"a": ["m", SIDE]}, vary(weights, layers)
        )

    is_f32 = accuracy_level != 4
    cases = list_cases(rows, SIDE, SIDE, weight_bytes, is_f32=is_f32)
    return Model(f"int{bits}-{'f32' if is_f32 else 'int8'}", write, cases, layers=layers)


def microscaled(
    rows: list[int], name: str, dtype: type[np.generic], *, uncached: bool = False
) -> Model:
    weight_bytes = SIDE * SIDE * (ml_dtypes.finfo(dtype).bits / 8 + 1 / BLOCK)
    layers = count_uncached_layers(weight_bytes) if uncached else 1

    def weights() -> Inputs:
        exponents = np.random.default_rng(0).integers(-8, -5, (SIDE // BLOCK, SIDE))
        return {
            "elements": (2 * random_floats(SIDE, SIDE)).astype(dtype),
            "scales": (2.0**exponents).astype(ml_dtypes.float8_e8m0fnu),
        }

    def write(directory: Path) -> Path:
        nodes = []
        for i in range(layers):
            operands = [f"elements{i}", f"scales{i}"]
            nodes += [
                make_node(
                    "DequantizeLinear",
                    operands,
                    [f"b{i}"],
                    axis=0,
                    block_size=BLOCK,
                    output_dtype=1,
                ),
                make_node("MatMul", ["a", f"b{i}"], [f"y{i}"]),
            ]
        inputs: dict[str, list[int | str]] = {"a": ["m", SIDE]}
        return save_model(directory / "mx.onnx", nodes, inputs, vary(weights(), layers), opset=25)

    cases = list_cases(rows, SIDE, SIDE, weight_bytes, is_f32=True)
    return Model(name, write, cases, layers=layers)


def make_bf16_activations(m: int, k: int) -> Inputs:
    return {"a": random_floats(m, k).astype(ml_dtypes.bfloat16)}


def bf16_matmul(rows: list[int], k: int, n: int) -> Model:
    def write(directory: Path) -> Path:
        return save_model(
            directory / "bf16.onnx",
            [make_node("MatMul", ["a", "b"], ["y"])],
            {"a": ["m", k]},
            {"b": (random_floats(k, n) / k**0.5).astype(ml_dtypes.bfloat16)},
            types=dict.fromkeys("ay", TensorProto.BFLOAT16),
        )

    cases = [Case(f"{m}x{k}x{n}", partial(make_bf16_activations, m, k), 1.1) for m in rows]
    # One unit in the last place of a result under 1: OpenVINO does not round to nearest.
    tolerance = Tolerance(2**-8, is_rms=True)
    return Model("matmul-bf16", write, cases, tolerance=tolerance, in_pytorch=torch_engine.linear)


def qdq_matmul(rows: list[int], k: int, n: int) -> Model:
    """With weights of 7 bits: without VNNI, the peers' products of full bytes saturate."""

    def write(directory: Path) -> Path:
        weights = {
            "b": np.random.default_rng(k).integers(-63, 64, (k, n), np.int8),
            "b_scale": (1 + abs(random_floats(n))) / np.float32(64 * k**0.5),
            "b_zero": np.zeros(n, np.int8),
            "scale": np.array(1 / 32, np.float32),
            "zero": np.array(120, np.uint8),
        }
        nodes = [
            make_node("QuantizeLinear", ["a", "scale", "zero"], ["a_bytes"]),
            make_node("DequantizeLinear", ["a_bytes", "scale", "zero"], ["left"]),
            make_node("DequantizeLinear", ["b", "b_scale", "b_zero"], ["right"], axis=1),
            make_node("MatMul", ["left", "right"], ["c"]),
            make_node("QuantizeLinear", ["c", "scale", "zero"], ["c_bytes"]),
            make_node("DequantizeLinear", ["c_bytes", "scale", "zero"], ["y"]),
        ]
        return save_model(directory / "qdq.onnx", nodes, {"a": ["m", k]}, weights, opset=13)

    cases = [Case(f"{m}x{k}x{n}", partial(make_activations, m, k), 1.2) for m in rows]
    return Model("matmul-qdq", write, cases, tolerance=Tolerance(1e-3, is_rms=True))


MATMULS = [
    matmul([1, 8], SIDE, SIDE, uncached=True),
    matmul([16, 333], 768, 3072),
    adapted_matmul(16, 768, 3072, rank=16),
    matmul([1024], 1024, 1024),
    matmul([1], SIDE, SIDE, constant=False, uncached=True),
    matmul([1024], 1024, 1024, constant=False),
    *(
        make(rows, k, n)
        for make in (bf16_matmul, qdq_matmul)
        for rows, k, n in [([64, 333], 3072, 3072), ([700], 1000, 2500)]
    ),
    *(
        matmul_nbits(rows, bits, accuracy_level, uncached=rows != [256])
        for bits, accuracy_level in [(4, 0), (4, 4), (8, 4)]
        for rows in ([1, 8], [256])
    ),
    *(
        microscaled([m], name, dtype, uncached=m == 1)
        for name, dtype in [("mxfp4", ml_dtypes.float4_e2m1fn), ("mxfp8", ml_dtypes.float8_e4m3fn)]
        for m in (1, 256)
    ),
]
