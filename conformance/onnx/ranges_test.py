"""A result that fits its type is right, and a call that has no result fails."""

import numpy as np
import onnx
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_onnx, normal, parse_onnx

f16, f32, f64, i32, i64 = np.float16, np.float32, np.float64, np.int32, np.int64


def build(directory, node, inputs, opset=17):
    """Its inputs are `a`, `b` and so on, of dynamic sizes."""
    declared = [
        f"{onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(x.dtype)).lower()}"
        f"[{','.join('?' * x.ndim)}] {name}"
        for name, x in zip("abcd", inputs, strict=False)
    ]
    model = parse_onnx(f"g ({', '.join(declared)}) => (y) {{ [subject] y = {node} }}", opset)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return compile_onnx(directory, model)


MEAN = "ReduceMean<axes = [1], keepdims = 0>(a)"
LONG = 2**63 - 1


@pytest.mark.parametrize(
    ("node", "inputs", "expected"),
    [
        (MEAN, [i32([[1.7e9, 1.7e9], [-2e9, -2e9 - 1]])], i32([1.7e9, -2e9])),
        (MEAN, [np.uint32([[4e9, 4e9 + 3]])], np.uint32([4e9 + 1])),
        (
            MEAN,
            [i64([[LONG, LONG - 3], [-LONG, 1 - LONG], [4, -1], [-4, 1], [1, 1]])],
            i64([LONG - 2, 1 - LONG, 1, -1, 1]),
        ),
        (MEAN, [np.uint64([[2**64 - 1, 2**64 - 3]])], np.uint64([2**64 - 2])),
        (MEAN, [f32([[3e38, 2e38], [1e-44, 1e-44], [np.inf, 1]])], f32([2.5e38, 1e-44, np.inf])),
        (MEAN, [f64([[1.5e308, 1.5e308]])], f64([1.5e308])),
        ("ReduceMean(a)", [np.full(100_003, -3e38, f32)], f32([-3e38])),
        ("Mean(a, a, b)", [f32([3e38]), f32([-3e38])], f32([1e38])),
        ("GlobalAveragePool(a)", [f32([[[3e38, 2e38]]])], f32([[[2.5e38]]])),
        ("AveragePool<kernel_shape = [2]>(a)", [f32([[[3e38, 2e38, 0]]])], f32([[[2.5e38, 1e38]]])),
        ("ReduceL2(a)", [i32([30000, 40000])], i32([50000])),
        ("ReduceL2(a)", [i64([3 << 40, 4 << 40])], i64([5 << 40])),
        ("ReduceL2<axes = [1]>(a)", [f32([[3e30, 4e30], [3e-30, 4e-30]])], f32([[5e30], [5e-30]])),
        ("ReduceLogSum(a)", [i32([2e9, 2e9])], i32([22])),
        ("LpNormalization(a)", [f32([3e30, 4e30])], f32([0.6, 0.8])),
        ("GlobalLpPool(a)", [f32([[[3e30, 4e30]]])], f32([[[5e30]]])),
        ("LpPool<kernel_shape = [2], p = 3>(a)", [f32([[[0, 4e20]]])], f32([[[4e20]]])),
        ("Sum(a, a, b)", [f16([6e4]), f16([-6e4])], f16([6e4])),
        ("com.microsoft.FusedMatMul<alpha = 0.25>(a, a)", [f16([[320]])], f16([[25600]])),
        ("NegativeLogLikelihoodLoss(a, b)", [f16([[-4e4], [-4e4]]), i64([0, 0])], f16(4e4)),
        ("Pow(a, b)", [i64([3, 9, 19]), f32([1, 0.5, 3])], i64([3, 3, 6859])),
        (
            "Pow(a, b)",
            [i64([3, 81, 10, -3, 2]), f64([39, 0.75, 0.5, 3, -1])],
            i64([3**39, 27, 3, -27, 0]),
        ),
        ("Erf(a)", [i32([-7, -3, 0, 3, 4])], i32([-1, 0, 0, 0, 1])),
        ("Shrink<lambd = 1.5, bias = 1.5>(a)", [np.uint8([0, 1, 2, 9])], np.uint8([0, 0, 0, 7])),
    ],
)
def test_result_that_fits(node, inputs, expected, tmp_path):
    opset = 12 if node.startswith("Erf") else 17
    assert_outputs(build(tmp_path, node, inputs, opset)(*inputs), [expected], atol=0)


@pytest.mark.parametrize(
    ("dtype", "mean", "spread", "error"),
    [(f32, 100, 0.01, 0.01), (f16, 300, 4, 0.01), (f64, 1e6, 0.01, 1e-6)],
)
def test_normalizing_a_large_mean(dtype, mean, spread, error, tmp_path):
    x = (mean + spread * normal(2, 64).astype(f64)).astype(dtype)
    (y,) = build(tmp_path, "MeanVarianceNormalization<axes = [1]>(a)", [x])(x)
    wide = x.astype(f64)
    exact = (wide - wide.mean(1, keepdims=True)) / wide.std(1, keepdims=True)
    assert y.dtype == dtype and abs(y - exact).max() < error


def test_normalizing_constant_rows(tmp_path):
    """A mean that is off by one ulp would give results near 1, with so small an epsilon."""
    x, gain = np.repeat(f32([[0.1], [0.9], [3.3], [77.7]]), 4099, 1), np.ones(4099, f32)
    program = build(tmp_path, "LayerNormalization<epsilon = 1e-12>(a, b)", [x, gain])
    assert not program(x, gain, may_be_undecided=True)[0].any()


@pytest.mark.parametrize(("dtype", "error"), [(f16, 5e-3), (f64, 1e-13)])
def test_attention_with_two_masks_in_another_type(dtype, error, tmp_path):
    inputs = [*normal(3, 1, 2, 4, 3).astype(dtype), normal(4, 4).astype(dtype)]
    q, k, v, mask = (x.astype(f64) for x in inputs)
    powers = np.exp(q @ k.swapaxes(2, 3) / 3**0.5 + mask) * np.tri(4)
    outputs = build(tmp_path, "Attention<is_causal = 1>(a, b, c, d)", inputs, 23)(*inputs)
    assert_outputs(
        outputs, [(powers / powers.sum(3, keepdims=True) @ v).astype(dtype)], error, error
    )


def test_attention_never_reads_past_a_length(tmp_path):
    q, (k, v), lengths = normal(2, 1, 1, 4), normal(2, 2, 1, 6, 4), i64([3, 6])
    powers = np.exp(q @ k.swapaxes(2, 3) / 2) * (np.arange(6) < lengths[:, None, None, None])
    expected = powers / powers.sum(3, keepdims=True) @ v
    k[0, :, 3:] = v[0, :, 3:] = np.nan
    program = build(tmp_path, 'Attention(a, b, c, "", "", "", d)', [q, k, v, lengths], 24)
    assert_outputs(program(q, k, v, lengths), [expected])


@pytest.mark.parametrize(
    ("node", "shapes", "message"),
    [
        (
            "Conv(a, b)",
            [(1, 1, 2, 2), (1, 1, 3, 3)],
            "spans 3 elements but the padded input has only 2",
        ),
        ("Conv<strides = [4]>(a, b)", [(1, 1, 2), (1, 1, 5)], "spans 5 elements"),
        ("MaxPool<kernel_shape = [3]>(a)", [(1, 1, 2)], "spans 3 elements"),
        ("AveragePool<kernel_shape = [2], pads = [2, 0]>(a)", [(1, 1, 2)], "no element of X"),
        ("AveragePool<kernel_shape = [2], pads = [1, 1]>(a)", [(1, 1, 0)], "no pixels"),
        ("GlobalAveragePool(a)", [(1, 1, 0, 3)], "no pixels"),
        ("ConvTranspose<pads = [1, 1]>(a, b)", [(1, 1, 1), (1, 1, 2)], "output size of 0"),
    ],
)
def test_impossible_call_names_its_node(node, shapes, message, tmp_path):
    inputs = [normal(*shape) for shape in shapes]
    with pytest.raises(Refused, match=f'"subject".*{message}'):
        build(tmp_path, node, inputs)(*inputs)
