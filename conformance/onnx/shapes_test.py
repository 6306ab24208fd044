"""ONNX models that are compiled once and run at many shapes, 0 and 1 among them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from conformance.harness.programs import (
    Program,
    Refused,
    assert_outputs,
    compile_onnx,
    normal,
    parse_onnx,
)

Compile = Callable[..., Program]


@pytest.fixture
def build(tmp_path: Path) -> Compile:
    return lambda text, opset=21: compile_onnx(tmp_path, parse_onnx(text, opset))


def softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def check_against_reference(
    directory: Path, model: onnx.ModelProto, calls: list[list[np.ndarray]]
) -> None:
    program, reference = compile_onnx(directory, model), ReferenceEvaluator(model)
    for inputs in calls:
        expected = reference.run(None, dict(zip(reference.input_names, inputs, strict=True)))
        assert_outputs(program(*inputs), list(expected))


def test_sizes_broadcast_at_run_time(build: Compile) -> None:
    program = build("g (float[A,B] x, float[C,D] y) => (float[?,?] z) { z = Sub(x, y) }")
    for left, right in [((3, 5), (3, 5)), ((1, 5), (3, 1)), ((4, 1), (1, 1)), ((0, 1), (1, 7))]:
        x, y = normal(*left), 2 * normal(*right)
        assert_outputs(program(x, y), [x - y])
    with pytest.raises(Refused, match=r"\(Sub\).*sizes 5 and 4 do not broadcast"):
        program(normal(3, 5), normal(3, 4))


def test_batch_of_matmul_broadcasts_at_run_time(build: Compile) -> None:
    program = build("g (float[A,M,K] x, float[B,L,N] y) => (float[?,?,?] z) { z = MatMul(x, y) }")
    for a, b, m, k, n in [(2, 2, 3, 5, 7), (1, 3, 17, 1, 2), (2, 1, 2, 0, 3), (1, 1, 0, 4, 4)]:
        x, y = normal(a, m, k), normal(b, k, n)
        assert_outputs(program(x, y), [x @ y])
    with pytest.raises(Refused, match="A has 5 columns but B has 6 rows"):
        program(normal(1, 2, 5), normal(1, 6, 2))


def test_attention_with_shape_arithmetic(build: Compile) -> None:
    program = build(
        """g (float[B,S,8] x) => (float[B,S,8] y) <int64[2] heads = {2, -1}> {
          outer = Shape<end = 2>(x)
          split = Concat<axis = 0>(outer, heads)
          r = Reshape(x, split)
          q = Transpose<perm = [0, 2, 1, 3]>(r)
          k = Transpose<perm = [0, 2, 3, 1]>(r)
          scores = MatMul(q, k)
          p = Softmax(scores)
          o = MatMul(p, q)
          t = Transpose<perm = [0, 2, 1, 3]>(o)
          whole = Shape(x)
          y = Reshape(t, whole)
        }"""
    )
    for batch, length in [(1, 1), (2, 7), (3, 33), (0, 4), (2, 0)]:
        x = normal(batch, length, 8)
        q = x.reshape(batch, length, 2, 4).transpose(0, 2, 1, 3)
        y = softmax(q @ q.swapaxes(2, 3)) @ q
        assert_outputs(program(x), [y.transpose(0, 2, 1, 3).reshape(x.shape)])


def test_slice_of_a_table_limits_the_sequence(build: Compile) -> None:
    program = build(
        """g (float[S] x) => (float[S] y)
           <float[4] table = {10, 20, 30, 40}, int64[1] zero = {0}> {
          length = Shape(x)
          positions = Slice(table, zero, length)
          y = Add(x, positions)
        }"""
    )
    for length in range(5):
        x = normal(length)
        assert_outputs(program(x), [x + np.float32([10, 20, 30, 40])[:length]])
    with pytest.raises(Refused, match="sizes 5 and 4 do not broadcast"):
        program(normal(5))


def test_slice_with_run_time_bounds(build: Compile) -> None:
    program = build(
        """g (float[N] x, int64[1] start, int64[1] end, int64[1] step) => (float[?] y)
           <int64[1] axes = {0}> { y = Slice(x, start, end, axes, step) }"""
    )
    least, most = -(2**63), 2**63 - 1
    bounds = [(1, -1, 2), (0, most, 1), (-1, least, -1), (most, 1, -3), (5, 2, 1)]
    bounds += [(least, most, most), (most, least, least)]
    for size in [0, 1, 9]:
        for start, end, step in bounds:
            x = normal(size)
            assert_outputs(
                program(x, *(np.array([value]) for value in (start, end, step))),
                [x[start:end:step]],
            )
    with pytest.raises(Refused, match="a step is 0"):
        program(normal(3), np.array([0]), np.array([3]), np.array([0]))


def test_differences_of_neighbours(build: Compile) -> None:
    program = build(
        """g (float[N] x) => (float[?] y) <int64[1] zero = {0}, int64[1] one = {1},
           int64[1] last = {-1}, int64[1] end = {9223372036854775807}> {
          later = Slice(x, one, end)
          earlier = Slice(x, zero, last)
          y = Sub(later, earlier)
        }"""
    )
    for size in [0, 1, 2, 19]:
        x = normal(size)
        assert_outputs(program(x), [x[1:] - x[:-1]])


def test_reshape_to_a_shape_that_is_data(build: Compile) -> None:
    program = build("g (float[A,B] x, int64[3] s) => (float[?,?,?] y) { y = Reshape(x, s) }")
    x = normal(4, 6)
    for shape, resolved in [
        ([2, 3, 4], (2, 3, 4)),
        ([0, -1, 2], (4, 3, 2)),
        ([1, 0, -1], (1, 6, 4)),
    ]:
        assert_outputs(program(x, np.array(shape)), [x.reshape(resolved)])
    for shape, message in [
        ([5, 5, 1], "cannot reshape 24 elements to a shape of 25"),
        ([-1, -1, 2], "more than once"),
        ([-2, 3, 4], "holds -2"),
        ([2**32, 2**32, 1], "overflows"),
    ]:
        with pytest.raises(Refused, match=message):
            program(x, np.array(shape))


def test_inferred_size_must_divide(build: Compile) -> None:
    program = build("g (float[N] x) => (float[?,4] y) <int64[2] s = {-1, 4}> { y = Reshape(x, s) }")
    for size in [0, 4, 20]:
        assert_outputs(program(normal(size)), [normal(size).reshape(size // 4, 4)])
    with pytest.raises(Refused, match="cannot reshape 6 elements"):
        program(normal(6))


def test_concat_and_split(build: Compile) -> None:
    program = build(
        """g (float[B,P] past, float[B,S] new) => (float[B,?] all, float[B,?] a, float[B,?] b) {
          all = Concat<axis = 1>(past, new)
          a, b = Split<axis = 1, num_outputs = 2>(all)
        }"""
    )
    for batch, past, new in [(2, 0, 3), (1, 5, 1), (3, 4, 0), (0, 2, 2), (2, 0, 0)]:
        x, y = normal(batch, past), -normal(batch, new)
        whole, half = np.concatenate([x, y], 1), (past + new + 1) // 2
        assert_outputs(program(x, y), [whole, whole[:, :half], whole[:, half:]])


def test_causal_mask_from_sizes(build: Compile) -> None:
    program = build(
        """g (float[S] x) => (bool[S,S] mask, int64 count, float[S] sums)
           <int64 zero = {0}, int64 one = {1}, int64[1] column = {1}> {
          length = Size(x)
          positions = Range(zero, length, one)
          rows = Unsqueeze(positions, column)
          mask = LessOrEqual(positions, rows)
          count = Mul(length, length)
          sums = CumSum(x, zero)
        }"""
    )
    for size in [0, 1, 2, 13]:
        x = normal(size)
        assert_outputs(program(x), [np.tri(size, dtype=bool), np.int64(size**2), x.cumsum()])


def test_gather_checks_its_indices(build: Compile) -> None:
    program = build("g (float[N,3] x, int32[K] i) => (float[K,3] y) { [pick] y = Gather(x, i) }")
    for size, indices in [(4, [3, -4, 0, -1]), (1, [0]), (0, []), (5, [])]:
        x = normal(size, 3)
        assert_outputs(program(x, np.array(indices, np.int32)), [x[indices]])
    for size, index in [(4, 4), (4, -5), (0, 0)]:
        with pytest.raises(Refused, match=rf'"pick".*{index}.*{size}'):
            program(normal(size, 3), np.array([index], np.int32))


def test_reductions_of_empty_rows_and_nan(build: Compile) -> None:
    program = build(
        """g (float[A,B] x) => (float[A] sum, float[A] max, float[A,B] relu) <int64[1] axes = {1}> {
          sum = ReduceSum<keepdims = 0>(x, axes)
          max = ReduceMax<keepdims = 0>(x, axes)
          relu = Relu(x)
        }"""
    )
    for shape in [(3, 0), (0, 3), (1, 1), (5, 37)]:
        x = normal(*shape)
        x[:1, :1] = np.nan
        assert_outputs(program(x), [x.sum(1), x.max(1, initial=-np.inf), np.maximum(x, 0)])


def test_half_precision_sums_accumulate_in_f32(build: Compile) -> None:
    program = build(
        """g (float16[N] x) => (float16 sum, float16 dot) {
          sum = ReduceSum<keepdims = 0>(x)
          dot = MatMul(x, x)
        }"""
    )
    assert_outputs(program(np.ones(6000, np.float16)), [np.float16(6000)] * 2)


def test_integer_division_never_traps(build: Compile) -> None:
    program = build(
        """g (int32[N] x, int32[N] y) => (int32[N] q, int32[N] r) {
          q = Div(x, y)
          r = Mod(x, y)
        }"""
    )
    x, y = np.array([7, -7, 7, -(2**31)], np.int32), np.array([-2, 2, 0, -1], np.int32)
    expected = [np.array([-3, -3, 0, -(2**31)], np.int32), np.array([-1, 1, 0, 0], np.int32)]
    assert_outputs(program(x, y), expected)


def test_branches_with_different_sizes(build: Compile) -> None:
    program = build(
        """g (float[N] x) => (float[?] y) <int64 two = {2}> {
          size = Size(x)
          is_long = Greater(size, two)
          r = If(is_long) <
            then_branch = t () => (float[?] a) { a = Neg(x) },
            else_branch = e () => (float[?] b) { b = Concat<axis = 0>(x, x) }>
          y = Add(r, r)
        }"""
    )
    for size in [0, 1, 2, 3, 9]:
        x = normal(size)
        assert_outputs(program(x), [2 * (-x if size > 2 else np.tile(x, 2))])


def test_functions_bind_attributes_and_absent_inputs(build: Compile) -> None:
    program = build(
        """g (float[N] x) => (float[N] a, float[N] b) <float top = {0.5}> {
          a = local.Leak<slope = 0.25>(x, top)
          b = local.Leak(x)
        }
        <domain: "local", opset_import: ["": 21]>
        Leak <slope: float = 2.0> (x, top) => (y) {
          r = LeakyRelu<alpha: float = @slope>(x)
          y = Clip(r, "", top)
        }"""
    )
    x = normal(11)
    expected = [np.minimum(np.where(x < 0, x / 4, x), 0.5), np.where(x < 0, 2 * x, x)]
    assert_outputs(program(x), expected)


def test_old_opset(build: Compile) -> None:
    program = build(
        """g (float[A,B,3] x) => (float[A,B,3] y, float[1,A,B,3] z) {
          y = Softmax<axis = 1>(x)
          z = Unsqueeze<axes = [0]>(x)
        }""",
        opset=11,
    )
    for shape in [(1, 1, 3), (2, 5, 3)]:
        x = normal(*shape)
        assert_outputs(program(x), [softmax(x.reshape(shape[0], -1)).reshape(shape), x[None]])


@pytest.mark.parametrize(
    "node",
    [
        "Conv<pads = [1, 0, 2, 1], strides = [2, 1], dilations = [1, 2]>(x, dense, bias)",
        "Conv<pads = [0, 1, 1, 1], strides = [2, 3], group = 2>(x, grouped, bias)",
        "Conv<pads = [1, 1, 1, 1], group = 4>(x, depthwise)",
        "ConvTranspose<strides = [2, 1], pads = [1, 0, 0, 1]>(x, dense, bias)",
        "ConvTranspose<strides = [3, 2], pads = [4, 1, 0, 0], output_padding = [2, 1]>(x, dense)",
        "MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0], ceil_mode = 1>(x)",
        "AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)",
        "GlobalAveragePool(x)",
        "InstanceNormalization(x, bias, bias)",
        "GroupNormalization<num_groups = 2>(x, bias, bias)",
        'Resize<mode = "linear">(x, "", scales)',
        'Pad<mode = "reflect">(x, pads)',
        'Einsum<equation = "nchw,ncvw->nhv">(x, x)',
    ],
)
def test_images_of_any_size(node: str, tmp_path: Path) -> None:
    model = parse_onnx(
        f"""g (float[N,4,H,W] x) => (y)
            <float[4] scales = {{1, 1, 2, 0.5}}, int64[8] pads = {{0, 0, 2, 1, 0, 0, 0, 3}}>
            {{ y = {node} }}"""
    )
    weights = {"dense": (4, 4, 3, 2), "grouped": (4, 2, 3, 3), "depthwise": (4, 1, 3, 3)}
    for name, shape in (weights | {"bias": (4,)}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(normal(*shape), name))
    shapes = [(1, 4, 3, 4), (2, 4, 8, 5), (1, 4, 7, 18)]
    check_against_reference(tmp_path, model, [[normal(*shape)] for shape in shapes])


@pytest.mark.parametrize("side", ["UPPER", "LOWER"])
def test_automatic_padding_follows_the_size(side: str, build: Compile) -> None:
    # ONNX's reference evaluator pads a Conv by the sizes of the wrong axes.
    program = build(
        f"""g (float[1,1,W] x, float[1,1,4] w) => (float[1,1,?] y) {{
          y = Conv<auto_pad = "SAME_{side}", strides = [3]>(x, w)
        }}"""
    )
    for width, total in [(1, 3), (5, 2), (6, 1), (7, 3)]:
        x, w = normal(1, 1, width), -normal(1, 1, 4)
        before = (total + (side == "LOWER")) // 2
        y = np.correlate(np.pad(x[0, 0], (before, total - before)), w[0, 0])[::3]
        assert_outputs(program(x, w), [y[None, None]])


def test_convolution_of_an_empty_batch(build: Compile) -> None:
    program = build("g (float[N,1,W] x, float[2,1,3] w) => (float[N,2,?] y) { y = Conv(x, w) }")
    assert_outputs(program(normal(0, 1, 5), normal(2, 1, 3)), [normal(0, 2, 3)])
    with pytest.raises(Refused, match="spans 3 elements but the padded input has only 1"):
        program(normal(1, 1, 1), normal(2, 1, 3))


def test_attention_expands_with_a_dynamic_cache(tmp_path: Path) -> None:
    model = parse_onnx(
        """g (float[B,4,S,8] q, float[B,2,T,8] k, float[B,2,T,8] v) => (float[B,4,S,8] y) {
          y = Attention<is_causal = 1>(q, k, v)
        }""",
        opset=23,
    )
    calls = [
        [normal(b, 4, s, 8), normal(b, 2, t, 8), -normal(b, 2, t, 8)]
        for b, s, t in [(1, 1, 1), (2, 3, 5), (1, 9, 9)]
    ]
    check_against_reference(tmp_path, model, calls)
