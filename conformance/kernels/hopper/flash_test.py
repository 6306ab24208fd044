"""Attention with many queries, on tensor cores."""

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.programs import assert_outputs, normal, parse_onnx

NUMPY = {"float": np.float32, "float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def attend(q, k, v, mask):
    """Two heads of queries share each of keys."""
    q, k, v = (each.astype(float) for each in (q, k, v))
    with np.errstate(invalid="ignore"):
        scores = q @ k.repeat(2, 1).swapaxes(2, 3) + mask
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True) @ v.repeat(2, 1)


@pytest.mark.parametrize("flags", [(), ("--flash-rounding",)], ids=["exact", "one-sweep"])
@pytest.mark.parametrize(
    ("element", "head"), [("float16", 64), ("bfloat16", 128), ("float16", 80), ("bfloat16", 256)]
)
def test_causal_with_shared_heads(build, element, head, flags):
    program = build(
        parse_onnx(
            f"""g ({element}[1, 4, N, {head}] q, {element}[1, 2, N, {head}] k,
                   {element}[1, 2, N, {head}] v) => (y) {{
              y = Attention<is_causal = 1, scale = 1.0>(q, k, v)
            }}""",
            23,
        ),
        *flags,
    )
    assert any(("flash, " if flags else "flash in two sweeps") in path for path in program.paths)
    dtype = NUMPY[element]
    for tokens in 16, 141:
        # Scores are exact in either type.
        q, k = (np.round(normal(1, heads, tokens, head) / 2) for heads in (4, 2))
        inputs = [each.astype(dtype) for each in (q, k / 2, normal(1, 2, tokens, head)[:, ::-1])]
        expected = attend(*inputs, np.triu(np.full((tokens, tokens), -np.inf), 1))
        spacing = float(ml_dtypes.finfo(dtype).eps)
        assert_outputs(program(*inputs), [expected.astype(dtype)], spacing, 2 * spacing)
        assert program.count("wgmmas_from_registers") > 0


CACHED = """g (float[1, 2, 2, M, 32] q, {0}[1, 2, 1, N, 32] keys, {0}[1, 2, 1, N, 32] values,
               float[M, N] mask) => (y) {{
  k = Cast<to = 1>(keys)
  v = Cast<to = 1>(values)
  turned = Transpose<perm = [0, 1, 2, 4, 3]>(k)
  scores = MatMul(q, turned)
  masked = Add(scores, mask)
  shares = Softmax(masked)
  y = MatMul(shares, v)
}}"""


@pytest.fixture(params=["bfloat16", "float16"])
def check(build, request):
    """Queries and shares in f32, against a cache of 16 bits. Gives the count of WGMMAs."""
    program = build(parse_onnx(CACHED.format(request.param)))

    def call(mask, change=lambda q, k, v: None):
        (queries, keys), dtype = mask.shape, NUMPY[request.param]
        q, (k, v) = normal(1, 4, queries, 32) / 4, normal(2, 1, 2, keys, 32).astype(dtype)
        change(q, k, v)
        (y,) = program(q.reshape(1, 2, 2, -1, 32), k[:, :, None], v[:, :, None], np.float32(mask))
        assert_outputs([y.reshape(q.shape)], [np.float32(attend(q, k, v, mask))], 2e-6, 2e-6)
        assert "flash" in program.list_kernels()
        return program.count("wgmmas_from_registers")

    return call


def test_f32_loses_no_bit_and_dead_tiles_are_left_out(check):
    keys = np.arange(400)
    whole = check(np.zeros((20, 400)))
    for hidden in -np.inf, np.finfo(np.float32).min, -1e4:
        assert check(np.where(abs(keys - 200 - np.arange(20)[:, None]) < 30, 0, hidden)) <= whole
        assert check(np.where(keys <= np.arange(20)[:, None], 0, hidden)) < whole / 2
    assert check(np.where(keys <= np.arange(20)[:, None], 0, -20)) == whole


def test_masked_keys_count_as_the_program_says(check):
    mask = np.where(np.arange(300) <= np.arange(12)[:, None], 0, -np.inf)

    def put(which, place, value):
        return lambda *tensors: tensors[which].__setitem__((0, 0, place, 3), value)

    check(mask, put(1, 290, np.nan))
    check(mask, put(2, 290, np.inf))
    check(mask, put(2, 2, np.inf))
    check(mask, put(0, 5, np.inf))
    mask[4] = -np.inf
    check(mask)
    check(np.full((12, 300), -np.inf))
