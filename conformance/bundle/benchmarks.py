"""Matmuls to time on a GPU. Their tensors repeat, so that they compress and their results are quick
to find, and every sum is exact."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from conformance.harness.tensor_files import write_tensor

# Primes, so that no two tiles along an axis hold the same values. A stage that is read too early or
# too late therefore changes the result.
PERIOD_M, PERIOD_N, PERIOD_K = 61, 131, 131
# How many int4 elements share a scale. Scales do not repeat along k at all.
BLOCK = 128


@dataclass(frozen=True)
class Benchmark:
    """`bf16[m, k]` times `weight[k, n]`, which is a constant unless it is bf16."""

    weight: str
    m: int
    n: int
    k: int

    def get_name(self) -> str:
        return f"{self.weight}-{self.m}x{self.n}x{self.k}"

    def shrink(self) -> "Benchmark":
        return replace(self, m=min(self.m, 128), n=self.n // 32, k=self.k // 32)


BENCHMARKS = [
    Benchmark("bf16", 4096, 4096, 4096),
    Benchmark("bf16", 8192, 8192, 8192),
    Benchmark("int8", 4096, 4096, 4096),
    Benchmark("int4", 4096, 4096, 4096),
    Benchmark("int4", 16, 8192, 8192),
]


def repeat(period: np.ndarray, dtype: type[np.generic], *shape: int) -> np.ndarray:
    counts = [-(-size // length) for size, length in zip(shape, period.shape, strict=True)]
    return np.tile(period.astype(dtype), counts)[tuple(map(slice, shape))]


def draw(benchmark: Benchmark) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All of k, for one period of m and of n: activations, whole weights, each block's scales."""
    k, random = benchmark.k, np.random.default_rng(0)
    most = 128 if benchmark.weight == "int8" else 8
    x = repeat(random.integers(-2, 3, (PERIOD_M, PERIOD_K)), np.int64, PERIOD_M, k)
    # Each column is one sequence from another start, which compresses in any packed layout.
    places = np.arange(k)[:, None] + 7 * np.arange(PERIOD_N)
    w = random.integers(-most, most, PERIOD_K)[places % PERIOD_K]
    exponents = random.integers(-3, 0, (k // BLOCK if benchmark.weight == "int4" else 1, PERIOD_N))
    return x, w, repeat(2.0**exponents, np.float64, k // BLOCK, PERIOD_N)


def write(benchmark: Benchmark, directory: Path) -> str:
    """Writes `model.onnx`, an `INPUT.safetensors` for each input, and the weight's `period.npz`.
    Gives the result's SHA-256."""
    m, n, k = benchmark.m, benchmark.n, benchmark.k
    bf16 = ml_dtypes.bfloat16
    x, w, scale = draw(benchmark)
    plain = w * scale.repeat(BLOCK, 0)
    np.savez(directory / "period.npz", w=w.astype(np.int8), scale=scale)

    def declare(name: str, *shape: int | str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.BFLOAT16, shape)

    write_tensor(directory / "x", repeat(x, bf16, m, k))
    inputs, nodes = [declare("x", "m", k)], [helper.make_node("MatMul", ["x", "w"], ["y"])]
    weights = {}
    if benchmark.weight == "bf16":
        inputs.append(declare("w", k, n))
        write_tensor(directory / "w", repeat(plain, bf16, k, n))
    elif benchmark.weight == "int8":
        weights = {"q": repeat(w, np.int8, k, n), "scale": repeat(scale[0], bf16, n)}
        nodes.insert(0, helper.make_node("DequantizeLinear", list(weights), ["w"], axis=1))
    else:
        weights = {
            "q": repeat(w, ml_dtypes.int4, k, n),
            "scale": repeat(scale, bf16, k // BLOCK, n),
        }
        nodes.insert(
            0,
            helper.make_node("DequantizeLinear", list(weights), ["w"], axis=0, block_size=BLOCK),
        )
    constants = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "matmul", inputs, [declare("y", "m", n)], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, directory / "model.onnx")
    result = repeat(x @ plain, bf16, m, n)
    return hashlib.sha256(result.tobytes()).hexdigest()
