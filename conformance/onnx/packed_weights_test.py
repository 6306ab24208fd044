"""However an ONNX model uses a quantised weight, no dequantised copy of it is made."""

import re

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from conformance.harness.programs import assert_outputs, compile_onnx, normal, parse_onnx

K, N = 96, 40

# Each gives y from x[m, 96] and the dequantised w[96, 40].
USES = {
    "matmul": "y = MatMul(x, w)",
    "gemm": "t = Transpose(w) y = Gemm<transB = 1, alpha = 0.5>(x, t, bias)",
    "on the left": "y = Gemm<transA = 1, transB = 1>(w, x)",
    "shared": "p = MatMul(x, w) r = Relu(x) q = MatMul(r, w) y = Add(p, q)",
    "both sides": """q = QuantizeLinear(x, step, zero) d = DequantizeLinear(q, step, zero)
        y = MatMul(d, w)""",
    "in f16": "h = Cast<to = 10>(x) v = Cast<to = 10>(w) p = MatMul(h, v) y = Cast<to = 1>(p)",
    "batched": """s = Constant<value_ints = [2, 48, 40]>() v = Reshape(w, s)
        t = Constant<value_ints = [2, -1, 48]>() a = Reshape(x, t) p = MatMul(a, v)
        y = Flatten(p)""",
    "einsum": 'y = Einsum<equation = "mk,kn->nm">(x, w)',
    "convolution": """t = Transpose(w) s = Constant<value_ints = [40, 8, 3, 4]>() v = Reshape(t, s)
        u = Constant<value_ints = [-1, 8, 3, 4]>() a = Reshape(x, u)
        c = Conv<pads = [1, 1, 1, 1]>(a, v) y = Flatten(c)""",
    "embedding": "i = ArgMax<axis = 1, keepdims = 0>(x) y = Gather(w, i)",
    "split": """u, v = Split<axis = 1, num_outputs = 2>(w)
        p = MatMul(x, u) q = MatMul(x, v) y = Mul(p, q)""",
    "rows": """s = Constant<value_ints = [32]>() e = Constant<value_ints = [96]>()
        one = Constant<value_ints = [1]>() v = Slice(w, s, e) a = Slice(x, s, e, one)
        y = MatMul(a, v)""",
}
FORMATS = {
    "int4 blocks": (ml_dtypes.uint4, "<axis = 0, block_size = 32>", (3, N)),
    "int8 columns": (np.int8, "<axis = 1>", (N,)),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("use", USES)
def test_weight_stays_packed(tmp_path, use, form):
    dtype, attributes, shape = FORMATS[form]
    random = np.random.default_rng(0)
    model = parse_onnx(f"""g (float[m, {K}] x) => (float[?, ?] y) {{
        w = DequantizeLinear{attributes}(elements, scales, zeros)
        {USES[use]}
    }}""")
    weights = {
        "elements": random.integers(0, 16, (K, N)).astype(dtype),
        "scales": np.float32(2.0 ** random.integers(-5, -3, shape)),
        "zeros": random.integers(6, 10, shape).astype(dtype),
        "bias": normal(N),
        "step": np.float32(0.25),
        "zero": np.uint8(100),
    }
    model.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in weights.items())
    program = compile_onnx(tmp_path, model, f"--dump={tmp_path}/dump")
    for m in (1, 9):
        x = np.round(normal(m, K) * 2) / 2
        assert_outputs(program(x), ReferenceEvaluator(model).run(None, {"x": x}))

    dispatches = (tmp_path / "dump/4-dispatches.mlir").read_text()
    for sizes in re.findall(r"tensor<([\dx]+)xf(?:16|32)>", dispatches):
        assert np.prod([int(size) for size in sizes.split("x")]) < K * N // 4, sizes
