"""Models of one matmul or one attention, with dynamic token counts and random weights."""

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def parse(text: str) -> onnx.ModelProto:
    return onnx.parser.parse_model('<ir_version: 11, opset_import: ["": 23]>' + text)


def draw(random: np.random.Generator, element: str, *shape: int) -> np.ndarray:
    return random.standard_normal(shape, np.float32).astype(TYPES[element])


def make_matmul(
    random: np.random.Generator, element: str, bits: int, n: int, k: int, block: int = 128
) -> onnx.ModelProto:
    """`x[tokens, k]` times a weight of 16 bits, or of 4 or 8 with a scale for each block."""
    if bits == 16:
        decode, weights = "", {"w": draw(random, element, k, n)}
    else:
        decode = f"w = DequantizeLinear<axis = 0, block_size = {block}>(whole, scales)"
        whole = random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (k, n), np.int8)
        weights = {
            "whole": whole.astype(ml_dtypes.int4 if bits == 4 else np.int8),
            "scales": random.uniform(0.01, 0.02, (-(-k // block), n)).astype(TYPES[element]),
        }
    model = parse(f"matmul ({element}[tokens, {k}] x) => (y) {{ {decode} y = MatMul(x, w) }}")
    for name, value in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


def make_attention(element: str, heads: int, groups: int, size: int) -> onnx.ModelProto:
    """Causal, with `groups` heads of keys."""
    queries, keys = (f"{element}[1, {count}, tokens, {size}]" for count in (heads, groups))
    return parse(f"""attention ({queries} q, {keys} k, {keys} v) => (y) {{
      y = Attention<is_causal = 1>(q, k, v)
    }}""")


def draw_inputs(
    random: np.random.Generator, model: onnx.ModelProto, element: str, tokens: int
) -> list[np.ndarray]:
    return [
        draw(random, element, *(size.dim_value or tokens for size in x.type.tensor_type.shape.dim))
        for x in model.graph.input
    ]
