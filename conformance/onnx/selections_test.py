"""Operators whose results depend on the order of values, or whose sizes do on values."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_onnx, parse_onnx


def draw(*shape, most=5):
    return np.random.default_rng(shape).integers(-most, most + 1, shape).astype(np.float32)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_stable_and_takes_nan_for_the_greatest(tmp_path, largest):
    model = parse_onnx(
        f"""g (float[N, M] x, int64[1] k) => (float[K, M] y, int64[K, M] i) {{
          y, i = TopK<axis = 0, largest = {largest}>(x, k)
        }}"""
    )
    program = compile_onnx(tmp_path, model)
    for n, m, k in (1, 1, 1), (0, 2, 0), (3, 0, 2), (16, 2, 0), (17, 3, 17), (300, 2, 120):
        x = draw(n, m)
        order = np.argsort(-x if largest else x, 0, kind="stable")[:k]
        x[x == 5], x[x == 4], x[x == -5] = np.nan, np.inf, -np.inf
        assert_outputs(program(x, np.array([k])), [np.take_along_axis(x, order, 0), order], 0, 0)
    with pytest.raises(Refused, match="K is 3, but the axis has 2 elements"):
        program(draw(2, 2), np.array([3]))


@pytest.mark.parametrize("k", [1, 5, 50])
def test_top_k_selects_a_few_of_many(tmp_path, k):
    model = parse_onnx(
        f"g (float[B, N] x) => (y, i) <int64[1] k = {{{k}}}> {{ y, i = TopK(x, k) }}"
    )
    program = compile_onnx(tmp_path, model)
    rising = np.arange(3000, dtype=np.float32)[None]
    for x in draw(2, k), draw(0, 70), draw(2, 777), draw(1, 5003, most=9000), rising, -rising:
        order = np.argsort(-x, 1, kind="stable")[:, :k]
        if abs(x).max(initial=0) == 5:
            x[x == 5], x[x == -5] = np.nan, -np.inf
        assert_outputs(program(x), [np.take_along_axis(x, order, 1), order], 0, 0)


@pytest.mark.parametrize(
    "rows, length, k", [(1, 15000, 50), (5, 256, 8), (2, 65, 1), (1, 3000, 300), (1, 1100, 1025)]
)
def test_selections_of_a_fixed_shape(tmp_path, rows, length, k):
    model = parse_onnx(
        f"""g (float[{rows}, {length}] x) => (y, i, set) <int64[1] k = {{{k}}}> {{
          y, i = TopK(x, k)
          set = NonZero(x)
        }}"""
    )
    x = draw(rows, length, most=90)
    order = np.argsort(-x, 1, kind="stable")[:, :k]
    expected = np.take_along_axis(x, order, 1), order, np.array(x.nonzero())
    assert_outputs(compile_onnx(tmp_path, model)(x), expected, 0, 0)


def test_non_zero_and_what_follows_it(tmp_path):
    model = parse_onnx(
        """g (float[A, B, 3] x) => (int64[3, N] i, float[N] y) {
          i = NonZero(x)
          rows = Transpose(i)
          y = GatherND(x, rows)
        }"""
    )
    program = compile_onnx(tmp_path, model)
    odd = np.array([[[np.nan, -0.0, 1e-45]]], np.float32)
    sparse = (draw(70, 31, 3) == 5).astype(np.float32)
    eight = np.float32(np.arange(96).reshape(2, 16, 3) % 4 == 3)
    for x in (
        sparse,
        eight,
        draw(4, 9, 3, most=1),
        draw(70, 31, 3),
        draw(0, 2, 3),
        draw(2, 2, 3, most=0),
        odd,
    ):
        assert_outputs(program(x), [np.array(x.nonzero()), x[x != 0]], 0, 0)


def test_compress_takes_a_condition_of_any_length(tmp_path):
    model = parse_onnx(
        "g (float[2, N] x, bool[M] c) => (float[2, K] y) { y = Compress<axis = 1>(x, c) }"
    )
    program, x = compile_onnx(tmp_path, model), draw(2, 4)
    for flags in [], [0, 1], [1, 0, 1, 1], [0, 0, 0, 1, 0]:
        condition = np.array(flags, bool)
        assert_outputs(program(x, condition), [np.compress(condition, x, 1)], 0, 0)
    with pytest.raises(Refused, match="index 4 is out of range"):
        program(x, np.ones(5, bool))


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("axis", [None, 1])
def test_unique(tmp_path, axis, is_sorted):
    attribute, shape = ("", "U") if axis is None else (f", axis = {axis}", "A, U")
    model = parse_onnx(
        f"""g (float[A, B] x) => (float[{shape}] y, int64[U] i, int64[N] inverse, int64[U] n) {{
          y, i, inverse, n = Unique<sorted = {is_sorted} {attribute}>(x)
        }}"""
    )
    program = compile_onnx(tmp_path, model)
    for x in draw(3, 70, most=1), draw(1, 1), draw(2, 0), draw(1, 33, most=40):
        y, first, inverse, counts = np.unique(x, True, True, True, axis)
        order = np.arange(len(first)) if is_sorted else first.argsort()
        expected = y[..., order], first[order], order.argsort()[inverse.ravel()], counts[order]
        assert_outputs(program(x), expected, 0, 0)
