"""What one call of a whole program launches, allocates and moves."""

import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx import numpy_helper

from conformance.harness.programs import name_inputs, normal, parse_onnx, tercet
from conformance.harness.tensor_files import write_tensor
from perf.gates.gate import Counts, Gate, build

Program = tuple[onnx.ModelProto, list[np.ndarray]]


def parse(text: str, **weights: np.ndarray) -> onnx.ModelProto:
    model = parse_onnx(text)
    model.opset_import.add(domain="com.microsoft", version=1)
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def make_encoder() -> Program:
    """A transformer's layer, whose Q, K and V are parts of a wider weight."""
    projections = "".join(
        f"""{name}_from = Constant<value_ints = [{128 * i}]>()
        {name}_to = Constant<value_ints = [{128 * i + 128}]>()
        {name}_weight = Slice(wide, {name}_from, {name}_to, columns)
        {name}_flat = MatMul(x, {name}_weight)
        {name}_heads = Reshape({name}_flat, heads)
        {name} = Transpose<perm = {order}>({name}_heads)
        """
        for i, (name, order) in enumerate({"q": [1, 0, 2], "k": [1, 2, 0], "v": [1, 0, 2]}.items())
    )
    model = parse(
        f"""encoder (float[S, 128] x) => (float[S, 128] y) {{
          {projections}
          scores = MatMul(q, k)
          scaled = Mul(scores, factor)
          attention = Softmax(scaled)
          mixed = MatMul(attention, v)
          by_row = Transpose<perm = [1, 0, 2]>(mixed)
          flat = Flatten(by_row)
          tuned = Add(out, tuning)
          projected = MatMul(flat, tuned)
          residual = Add(projected, x)
          normed = LayerNormalization(residual, gain)
          hidden = MatMul(normed, up)
          active = Gelu(hidden)
          back = MatMul(active, down)
          y = Add(back, normed)
        }}""",
        wide=normal(128, 512),
        columns=np.array([1]),
        heads=np.array([0, 4, 32]),
        factor=np.array(32**-0.5, np.float32),
        out=normal(128, 128),
        tuning=normal(128, 128).T / 64,
        gain=normal(128),
        up=normal(128, 256),
        down=normal(256, 128),
    )
    return model, [normal(96, 128)]


def make_decoder() -> Program:
    """An int4 projection into a cache."""
    model = parse(
        """decoder (float[S, 256] cache, int64[1, 1] at, float[1, 256] x)
            => (float[S, 256] next, float[S, 1] scores) {
          key = com.microsoft.MatMulNBits<K = 256, N = 256, bits = 4, block_size = 32>(x, w, scales)
          next = ScatterND(cache, at, key)
          query = Transpose(x)
          scores = MatMul(next, query)
        }""",
        w=np.random.default_rng(0).integers(0, 256, (256, 8, 16), np.uint8),
        scales=normal(256, 8),
    )
    return model, [normal(512, 256), np.array([[5]]), normal(1, 256)]


def make_residual_block() -> Program:
    model = parse(
        """block (float[N, 32, 14, 14] x) => (float[N, 32, 14, 14] y) {
          a = Conv<pads = [1, 1, 1, 1]>(x, first, bias)
          r = Relu(a)
          c = Conv<pads = [1, 1, 1, 1]>(r, second, bias)
          sum = Add(c, x)
          y = Relu(sum)
        }""",
        first=normal(32, 32, 3, 3),
        second=-normal(32, 32, 3, 3),
        bias=normal(32),
    )
    return model, [normal(2, 32, 14, 14)]


def make_stem() -> Program:
    """The first convolution of an image model, whose input has few channels."""
    model = parse(
        """stem (float[N, 3, 32, 32] x) => (float[N, 32, 16, 16] y) {
          y = Conv<pads = [3, 3, 3, 3], strides = [2, 2]>(x, filters)
        }""",
        filters=normal(32, 3, 7, 7),
    )
    return model, [normal(1, 3, 32, 32)]


def make_adapter() -> Program:
    """A weight with a low-rank update."""
    model = parse(
        """adapter (float[S, 256] x) => (float[S, 256] y) {
          update = MatMul(a, b)
          merged = Add(w, update)
          y = MatMul(x, merged)
        }""",
        w=normal(256, 256),
        a=normal(256, 8),
        b=normal(8, 256),
    )
    return model, [normal(4, 256)]


def make_causal_attention() -> Program:
    tensors = ", ".join(f"float[1, 2, S, 16] {name}" for name in "qkv")
    text = f"causal ({tensors}) => (y) {{ y = Attention<is_causal = 1>(q, k, v) }}"
    return parse_onnx(text, 23), [normal(1, 2, 512, 16)] * 3


def make_quantized_block() -> Program:
    """A convolution, a residual sum and a pool, as a QDQ model has them."""

    def requantize(name: str) -> str:
        return f"""{name}_bytes = QuantizeLinear({name}, step, zero)
          {name}_again = DequantizeLinear({name}_bytes, step, zero)"""

    model = parse(
        f"""block (uint8[1, 32, 14, 14] bytes) => (y) {{
          x = DequantizeLinear(bytes, step, zero)
          filters = DequantizeLinear(w, step)
          c = Conv<pads = [1, 1, 1, 1]>(x, filters)
          {requantize("c")}
          sum = Add(c_again, x)
          {requantize("sum")}
          pooled = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(sum_again)
          y = QuantizeLinear(pooled, step, zero)
        }}""",
        w=np.random.default_rng(0).integers(-64, 65, (32, 32, 3, 3), np.int8),
        step=np.array(0.1, np.float32),
        zero=np.array(3, np.uint8),
    )
    return model, [np.zeros((1, 32, 14, 14), np.uint8)]


def count_uncached(directory: Path, flags: Sequence[str]) -> Counts:
    """The kernels that a second compilation would have to compile again."""
    onnx.save(make_encoder()[0], model := directory / "model.onnx")
    artifact, cache = model.with_suffix(".tct"), directory / "cache"
    with mock.patch.dict(os.environ, TERCET_KERNEL_CACHE=str(cache)):
        tercet("compile", model, "-o", artifact, "--target=vulkan", "--vulkan=portable", *flags)
    kernels = json.loads(tercet("inspect", artifact, "--json"))["kernels"]
    # The host program is an entry too.
    return {"not cached": len(kernels) + 1 - len(list(cache.glob("llvmcache-*")))}


def make_experts() -> Program:
    model = parse(
        """experts (float[T, 64] x, float[T, 8] scores) => (float[T, 64] y) {
          y = com.microsoft.MoE<k = 2>(x, scores, up, , down)
        }""",
        up=normal(8, 128, 64),
        down=normal(8, 64, 128),
    )
    return model, [normal(40, 64), normal(40, 8)]


def make_paged_attention() -> Program:
    """A step of decoding, with a place in the cache for each key."""
    model = parse(
        """paged (float[4, T, 64] q, float[4, P, 64] keys, float[4, P, 64] values,
              int64[S] places) => (float[4, T, 64] y) {
          k = Gather<axis = 1>(keys, places)
          v = Gather<axis = 1>(values, places)
          scores = Einsum<equation = "hqd,hkd->hqk">(q, k)
          shares = Softmax(scores)
          y = MatMul(shares, v)
        }"""
    )
    return model, [normal(4, 1, 64), *normal(2, 4, 600, 64), np.arange(500)[::-1].copy()]


def make_tied_embedding() -> Program:
    model = parse(
        """tied (int64[T] tokens) => (float[T, 1000] logits) {
          x = Gather(table, tokens)
          logits = Gemm<transB = 1>(x, table)
        }""",
        table=normal(1000, 64),
    )
    return model, [np.arange(5)]


def measure(
    make: Callable[[], Program], own_flags: list[str], directory: Path, flags: Sequence[str]
) -> Counts:
    model, inputs = make()
    onnx.save(model, path := directory / "model.onnx")
    artifact = build(path, "--cpu=x86-64-v3", *own_flags, *flags)
    files = [write_tensor(directory / str(i), value) for i, value in enumerate(inputs)]
    options = ["--threads=1", "--calls=1", "--profile", "--json"]
    report = json.loads(tercet("bench", artifact, *name_inputs(files), *options))
    return {
        "dispatches": round(sum(kernel["launches_per_call"] for kernel in report["kernels"])),
        "allocations": report["allocations"],
        "peak bytes": report["peak_bytes"],
        "bytes copied": report["copied_bytes"],
        "bytes transferred": report["transferred_bytes"],
        "artifact bytes": artifact.stat().st_size,
    }


GATES = [
    Gate(
        "programs/encoder",
        partial(measure, make_encoder, []),
        {
            "fusion": ["dispatches", "allocations"],
            "attention": ["dispatches", "peak bytes"],
            "buffer-reuse": ["peak bytes"],
            "constant-folding": ["dispatches"],
        },
    ),
    Gate(
        "programs/encoder-on-two-devices",
        partial(measure, make_encoder, ["--split=tensor", "--device=cpu,cpu"]),
        {"shard-propagation": ["bytes transferred"]},
    ),
    Gate(
        "programs/decoder",
        partial(measure, make_decoder, ["--donate=cache=next"]),
        {"in-place": ["bytes copied", "peak bytes"], "fusion": ["dispatches", "peak bytes"]},
    ),
    Gate(
        "programs/adapter",
        partial(measure, make_adapter, []),
        {"initializers": ["dispatches", "peak bytes"]},
    ),
    Gate(
        "programs/causal-attention",
        partial(measure, make_causal_attention, []),
        {"mask-fusion": ["peak bytes"]},
    ),
    Gate(
        "programs/quantized-block",
        partial(measure, make_quantized_block, []),
        {"integer-pools": ["peak bytes"]},
    ),
    Gate(
        "programs/experts", partial(measure, make_experts, []), {"grouped-matmul": ["peak bytes"]}
    ),
    Gate(
        "programs/paged-attention",
        partial(measure, make_paged_attention, []),
        {"paged-attention": ["peak bytes"]},
    ),
    Gate(
        "programs/tied-embedding",
        partial(measure, make_tied_embedding, []),
        {"packed-lookups": ["artifact bytes"]},
    ),
    Gate("programs/encoder-compiled-twice", count_uncached, {"kernel-cache": ["not cached"]}),
    Gate(
        "programs/residual-block",
        partial(measure, make_residual_block, []),
        {"fusion": ["dispatches"]},
    ),
]
