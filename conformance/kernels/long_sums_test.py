"""Long sums against f64. Their terms are all alike, so that rounding errors do not cancel."""

import itertools

import numpy as np
import pytest

from conformance.harness.programs import (
    compile_mlir,
    compile_onnx,
    normal,
    parse_onnx,
    run_files,
    tercet,
)
from conformance.harness.quantized import ALL, DTYPES, Factor, Matmul
from conformance.harness.tensor_files import write_tensor

DEVICES = ["cpu", "vulkan", "hopper-sim"]
ULP = 2.0**-23
# What adding 256 terms one by one, and then as many such sums, can lose at worst.
CHUNKED = 128 * ULP
# A huge contraction's chunks have 64 terms, and its total loses nothing.
COMPENSATED = 10 * ULP
TENTH = np.float32(0.1)


@pytest.fixture
def run(tmp_path):
    numbers = itertools.count()

    def call(program, inputs, device="cpu", threads=3):
        name = tmp_path / f"call{next(numbers)}"
        name.mkdir()
        files = [write_tensor(name / str(i), value) for i, value in enumerate(inputs)]
        flags = f"--device={device}", f"--threads={threads}"
        return run_files(program.artifact, files, name / "out", *flags)[0]

    return call


def assert_within(actual, expected, error, device="cpu"):
    np.testing.assert_allclose(actual.astype(float), expected, error, 0, err_msg=device)


def reduce_sum(shape, axes, element="f32"):
    def write_type(sizes):
        return f"tensor<{''.join(f'{size}x' for size in sizes)}{element}>"

    whole = write_type(shape)
    kept = write_type(size for axis, size in enumerate(shape) if axis not in axes)
    return f"""func.func @main(%x: {whole}, %start: {kept}) -> {kept} {{
      %0 = linalg.reduce {{ arith.addf }} ins(%x : {whole}) outs(%start : {kept})
          dimensions = {list(axes)}
      return %0 : {kept}
    }}"""


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((400_015,), (0,)),
        ((2, 200_003), (1,)),
        ((60_000, 3), (0,)),
        ((3, 3000, 40), (1,)),
        ((300, 2, 301), (0, 2)),
        ((9000, 2, 5), (0, 2)),
    ],
    ids=str,
)
def test_a_reduction_errs_by_a_few_ulp(tmp_path, run, shape, axes, is_static):
    program = compile_mlir(tmp_path, reduce_sum(shape if is_static else "?" * len(shape), axes))
    x = np.full(shape, TENTH)
    expected = x.sum(axes, float)
    for device in DEVICES:
        actual = run(program, [x, np.zeros_like(expected, np.float32)], device)
        assert_within(actual, expected, 3 * ULP, device)


@pytest.mark.parametrize("flag", ["--disable=vectorization", "--disable=split-reduction"])
def test_accuracy_needs_no_optimisation(tmp_path, run, flag):
    program = compile_mlir(tmp_path, reduce_sum("?", [0]), flag)
    x = np.full(3_000_000, TENTH)
    assert_within(run(program, [x, np.float32(0)]), x.sum(dtype=float), 3 * ULP)


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_a_sum_of_narrow_floats_does_not_stall(tmp_path, run, element):
    program = compile_mlir(tmp_path, reduce_sum("??", [0], element))
    x = np.full((2**19, 2), 2.0**-6).astype(DTYPES[element])
    for device in DEVICES[:2]:
        assert run(program, [x, x[0] * 0], device).tolist() == [2**13] * 2, device


@pytest.mark.parametrize("axis", [0, 1])
def test_compensation_keeps_infinities_nan_and_negative_zero(tmp_path, run, axis):
    program = compile_mlir(tmp_path, reduce_sum("??", [axis]))
    x = np.ones((5, 20_000), np.float32)
    x[0, 3], x[1, [5, 15_000]], x[2, 9], x[3], x[4] = np.inf, [np.inf, -np.inf], np.nan, -0.0, -3e38
    for device in DEVICES:
        sums = run(program, [x if axis else x.T.copy(), np.full(5, -0.0, np.float32)], device)
        np.testing.assert_array_equal(sums, [np.inf, np.nan, np.nan, 0, -np.inf], device)
        assert np.signbit(sums[3]), device


def test_a_softmax_over_a_long_row(tmp_path, run):
    model = parse_onnx("g (float[M, N] x) => (float[M, N] y) { y = Softmax(x) }")
    program = compile_onnx(tmp_path, model)
    x = np.full((1, 200_000), np.log(TENTH))
    x[0, 0] = 0
    powers = np.exp(x.astype(float))
    for device in DEVICES:
        assert_within(run(program, [x], device), powers / powers.sum(), 8 * ULP, device)


def test_a_normalisation_after_a_convolution_which_keeps_channels_last(tmp_path, run):
    model = parse_onnx(
        """g (float[1, 4, H, W] x, float[4, 4, 1, 1] w, float[4] scale, float[4] bias)
            => (float[1, 4, H, W] y) {
          mixed = Conv(x, w)
          y = InstanceNormalization(mixed, scale, bias)
        }"""
    )
    program = compile_onnx(tmp_path, model)
    x = np.where(np.random.default_rng(0).random((1, 4, 512, 512)) < 0.02, TENTH, np.float32(0.9))
    w, ones = np.eye(4, dtype=np.float32).reshape(4, 4, 1, 1), np.ones(4, np.float32)
    centred = x - x.mean((2, 3), float, keepdims=True)
    expected = centred / np.sqrt((centred**2).mean((2, 3), keepdims=True) + 1e-5)
    for device in DEVICES[:2]:
        actual = run(program, [x, w, ones, 0 * ones], device)
        np.testing.assert_allclose(actual, expected, 0, 1e-5, err_msg=device)


def test_a_dot_product_counts_past_2_to_the_24(tmp_path, run):
    model = parse_onnx(
        """g (int8[2, K] a) => (float[2, 2] y) {
          row = Cast<to = 1>(a)
          column = Transpose(row)
          y = MatMul(row, column)
        }"""
    )
    assert (run(compile_onnx(tmp_path, model), [np.ones((2, 20_000_000), np.int8)]) == 2e7).all()


def fill_matmul(a, b, **sizes):
    """Gives a matmul, and inputs with which each of its terms is about 0.1."""
    static = {dim: sizes[dim] for dim in b.dims} if b.weights else {}
    matmul, inputs, term = Matmul(a, b, static), [], 1.0
    for side, factor in matmul.factors.items():
        for part in factor.list_parts():
            like = factor.draw(matmul.random, part, sizes)
            is_tenth = side == "a" and part == factor.list_parts()[-1]
            value = np.full(like.shape, 0.1 if is_tenth else 1).astype(like.dtype)
            term *= float(value.flat[0])
            if part in factor.weights:
                matmul.weights[side, part] = value
            else:
                inputs.append(value)
    return matmul, inputs, term * sizes["k"]


BLOCKS = {"n": 1, "k": 8}
FACTORS = {
    "inputs": (Factor("mk"), Factor("kn")),
    "transposed": (Factor("km"), Factor("nk")),
    "weight": (Factor("mk"), Factor("kn", weights=ALL)),
    "encoded weight": (Factor("mk"), Factor("kn", "i4", "f16", BLOCKS, weights=ALL)),
    "dots": (Factor("mk", "i8", "f32", {"m": 1}), Factor("kn", "i8", "f16", BLOCKS, weights=ALL)),
}


@pytest.mark.parametrize("k", [40_000, 300_000])
@pytest.mark.parametrize("name", FACTORS)
def test_matmuls_on_the_cpu(tmp_path, run, name, k):
    program = None
    for m in 1, 3, 13:
        matmul, inputs, expected = fill_matmul(*FACTORS[name], m=m, n=17, k=k)
        program = program or compile_mlir(tmp_path, matmul.write())
        assert_within(run(program, inputs), expected, COMPENSATED if k > 65_536 else CHUNKED)


@pytest.mark.parametrize("device", DEVICES[1:])
@pytest.mark.parametrize(("m", "k"), [(1, 400_000), (9, 6000)], ids=["thin", "tiles"])
def test_matmuls_on_a_gpu(tmp_path, run, device, m, k):
    matmul, inputs, expected = fill_matmul(*FACTORS["inputs"], m=m, n=9, k=k)
    program = compile_mlir(tmp_path, matmul.write())
    assert_within(
        run(program, inputs, device), expected, COMPENSATED if m == 1 else CHUNKED, device
    )


@pytest.mark.parametrize(("m", "n"), [(1, 70), (5, 130), (20, 70)])
def test_no_term_is_lost_between_chunks_that_outlast_a_block(tmp_path, run, m, n):
    matmul = Matmul(Factor("mk"), Factor("kn"), {})
    program = compile_mlir(tmp_path, matmul.write())
    for k in 257, 1100, 140_001:
        inputs, expected = matmul.draw_call(m=m, n=n, k=k)
        np.testing.assert_array_equal(run(program, inputs), expected)


@pytest.mark.parametrize("rank", [2, 3])
def test_a_convolution_whose_window_crosses_chunks(tmp_path, run, rank):
    sides, window, channels = (5,) * rank, (3,) * rank, 1500 // rank**2
    model = parse_onnx(
        f"""g (float{[1, channels, *sides]} x, float{[20, channels, *window]} w)
            => (float{[1, 20, *window]} y) {{
          positive = Relu(x)
          y = Conv(positive, w)
        }}"""
    )
    program = compile_onnx(tmp_path, model)
    x, w = abs(normal(1, channels, *sides)).round(), normal(20, channels, *window).round()
    windows = np.lib.stride_tricks.sliding_window_view(x[0], window, range(1, rank + 1))
    expected = np.tensordot(w, windows, [range(1, rank + 2), [0, *range(rank + 1, 2 * rank + 1)]])
    np.testing.assert_array_equal(run(program, [x, w])[0], expected)
    actual = run(program, [np.full_like(x, TENTH), np.ones_like(w)])
    assert_within(actual, float(TENTH) * w[0].size, CHUNKED)


@pytest.mark.parametrize("device", DEVICES[:2])
def test_attention_over_many_keys(tmp_path, run, device):
    model = parse_onnx(
        """g (float[M, 4] q, float[4, N] k, float[N, 4] v) => (float[M, 4] y) {
          scores = MatMul(q, k)
          shares = Softmax(scores)
          y = MatMul(shares, v)
        }"""
    )
    program = compile_onnx(tmp_path, model, "--disable=stored-scores")
    assert "_attention_" in tercet("inspect", program.artifact)
    q, k = np.ones((9, 4), np.float32), np.zeros((4, 30_000), np.float32)
    k[0, 1:] = np.log(TENTH)
    assert_within(run(program, [q, k, np.ones_like(k.T)], device), 1, CHUNKED, device)


@pytest.mark.parametrize("name", ["encoded weight", "dots"])
def test_an_extreme_scale_changes_other_columns_alike_at_any_thread_count(tmp_path, run, name):
    weight = Factor("kn", "i4", "f32", BLOCKS, weights=("elements",))
    matmul = Matmul(FACTORS[name][0], weight, {"k": 512, "n": 1024})
    inputs, _ = matmul.draw_call(m=2)
    inputs[-1] = normal(*inputs[-1].shape)
    inputs[-1][0, 0] = 1e30
    program = compile_mlir(tmp_path, matmul.write())
    np.testing.assert_array_equal(run(program, inputs, threads=5), run(program, inputs, threads=1))


def test_threads_change_no_bit(tmp_path, run):
    model = parse_onnx(
        """g (float[M, K] a, float[K, N] b) => (float[M, N] y) <int64[1] axis = {0}> {
          product = MatMul(a, b)
          sums = ReduceSum(b, axis)
          y = Add(product, sums)
        }"""
    )
    program = compile_onnx(tmp_path, model)
    for m, k in (3, 5000), (40, 140_000):
        inputs = normal(m, k), normal(k, 70)
        np.testing.assert_array_equal(
            run(program, inputs, threads=5), run(program, inputs, threads=1)
        )
