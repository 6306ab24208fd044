"""ONNX's narrow types and quantised operators, on every device."""

from collections.abc import Callable
from pathlib import Path

import ml_dtypes as ml
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    compile_onnx,
    normal,
    parse_onnx,
    tercet,
)

Inputs = dict[str, np.ndarray]
Run = Callable[..., list[np.ndarray]]

FLOAT8 = [ml.float8_e4m3fn, ml.float8_e4m3fnuz, ml.float8_e5m2, ml.float8_e5m2fnuz]
INTEGERS = [ml.int4, ml.uint4, np.int8, np.uint8, np.int16, np.uint16]


def code(dtype: type[np.generic] | np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def draw(dtype: type[np.generic], *shape: int) -> np.ndarray:
    """Integers over their whole range."""
    if "float" in np.dtype(dtype).name:
        return (3 * normal(*shape, 1)[..., 0]).astype(dtype)
    limits = ml.iinfo(dtype)
    values = np.random.default_rng([limits.bits, *shape])
    return np.asarray(values.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def draw_scales(*shape: int) -> np.ndarray:
    return np.asarray(np.random.default_rng([1, *shape]).uniform(0.02, 0.3, shape), np.float32)


def make_model(
    operator: str, inputs: Inputs, weights: str = "", outputs: int = 1, **attributes: int | str
) -> onnx.ModelProto:
    """One node. `weights` names the inputs that are constants; `x` has dynamic sizes."""
    domain, _, name = operator.rpartition(".")
    results = [f"y{position}" for position in range(outputs)]
    names = ["" if name.startswith("no_") else name for name in inputs]
    graph = helper.make_graph(
        [helper.make_node(name, names, results, None, None, domain, **attributes)],
        "test",
        [
            helper.make_tensor_value_info(
                n, code(v.dtype), [None] * v.ndim if n == "x" else v.shape
            )
            for n, v in select_arguments(inputs, weights).items()
        ],
        [helper.make_empty_tensor_value_info(result) for result in results],
        [numpy_helper.from_array(inputs[weight], weight) for weight in weights.split()],
    )
    opsets = [helper.make_opsetid("", 25), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets)


def select_arguments(inputs: Inputs, weights: str) -> Inputs:
    """An input whose name starts with `no_` is left out of the node."""
    return {n: v for n, v in inputs.items() if n not in weights.split() and n[:3] != "no_"}


@pytest.fixture
def run(tmp_path: Path) -> Run:
    def run_node(
        operator: str, inputs: Inputs, weights: str = "", **options: int
    ) -> list[np.ndarray]:
        program = compile_onnx(tmp_path, make_model(operator, inputs, weights, **options))
        return program(*select_arguments(inputs, weights).values())

    return run_node


@pytest.fixture
def compare(run: Run) -> Run:
    """Runs the node, which must give what ONNX's reference evaluator does."""

    def compare_node(
        operator: str, inputs: Inputs, weights: str = "", **options: int
    ) -> list[np.ndarray]:
        actual = run(operator, inputs, weights, **options)
        peer = ReferenceEvaluator(make_model(operator, inputs, **options))
        with np.errstate(all="ignore"):
            expected = peer.run(None, select_arguments(inputs, ""))
        assert_outputs(actual, list(expected), rtol=0, atol=0)
        return actual

    return compare_node


EVERY_F16 = np.arange(2**16, dtype=np.uint16).view(np.float16)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("dtype", [*FLOAT8, ml.float4_e2m1fn])
def test_cast_of_every_f16(compare: Run, dtype: type[np.generic], saturate: int) -> None:
    compare("Cast", {"x": EVERY_F16}, to=code(dtype), saturate=saturate)


@pytest.mark.parametrize("weights", ["", "x"])
@pytest.mark.parametrize("dtype", [*FLOAT8, ml.float4_e2m1fn, ml.float8_e8m0fnu, ml.int4, ml.uint4])
def test_cast_of_every_narrow_value(compare: Run, dtype: type[np.generic], weights: str) -> None:
    count = 17 if np.dtype(dtype).name in ("int4", "uint4", "float4_e2m1fn") else 257
    x = (np.arange(count) % (count - 1)).astype(np.uint8).view(dtype)
    compare("Cast", {"x": x}, weights, to=code(np.float32))


@pytest.mark.parametrize(
    ("x", "dtype", "expected"),
    [
        (np.array([0.5, 1.5, 2.5, -1.7, 7.6, 17], np.float32), ml.int4, [0, 2, 2, -2, -8, 1]),
        (np.array([-1, 300, 2**40], np.int64), ml.uint4, [15, 12, 0]),
        (np.array([-1, 17, 2**40], np.int64), ml.float8_e4m3fn, [-1, 16, 448]),
        (np.array([1 + 2**-4 + 2**-40, -1e300]), ml.float8_e4m3fn, [1.125, -448]),
        (np.array([57344, -3, np.inf], ml.float8_e5m2), ml.float8_e4m3fn, [448, -3, 448]),
        (np.array([0, -0.0, 0.5], ml.float4_e2m1fn), np.bool_, [0, 0, 1]),
        (np.array([2.0**-127, 4], ml.float8_e8m0fnu), np.bool_, [1, 1]),
        (np.array([np.nan], ml.float8_e8m0fnu), np.float32, [np.nan]),
        (np.array([np.inf], np.float32), ml.float4_e2m1fn, [6]),
        (np.array([False, True]), ml.int4, [0, 1]),
        (np.array([-8, 7], ml.int4), np.uint8, [248, 7]),
    ],
)
@pytest.mark.parametrize("weights", ["", "x"])
def test_cast(
    run: Run, x: np.ndarray, dtype: type[np.generic], expected: list[float], weights: str
) -> None:
    actual = run("CastLike", {"x": x, "like": np.ones(1, dtype)}, weights)
    assert_outputs(actual, [np.array(expected).astype(dtype)], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("mode", "saturate", "expected"),
    [
        ("up", 1, [0, 0, 0, 1, 127, 128, 128, 254, 254, 254, 255]),
        ("down", 1, [0, 0, 0, 0, 127, 127, 127, 254, 254, 254, 255]),
        ("nearest", 1, [0, 0, 0, 1, 127, 127, 128, 254, 254, 254, 255]),
        ("nearest", 0, [255, 255, 0, 1, 127, 127, 128, 254, 255, 255, 255]),
    ],
)
def test_cast_to_e8m0(run: Run, mode: str, saturate: int, expected: list[int]) -> None:
    least, most = 2.0**-127, 2.0**127
    x = [0, least / 2, least, 1.5 * least, 1, 1.4999, 1.5, most, 1.5 * most, np.inf, np.nan]
    attributes = {"to": code(ml.float8_e8m0fnu), "round_mode": mode, "saturate": saturate}
    (actual,) = run("Cast", {"x": np.array(x, np.float32)}, **attributes)
    assert actual.view(np.uint8).tolist() == expected


def test_pad_of_four_bits(compare: Run) -> None:
    compare("Pad", {"x": draw(ml.int4, 3, 37), "pads": np.array([1, 3, 0, 1])}, "pads")


# The shape of the scale for an input of 5x37x3, and the attributes.
GRANULARITIES = [
    ((), {}),
    ((37,), {}),
    ((3,), {"axis": -1}),
    ((5, 3, 3), {"block_size": 16}),
    ((5, 37, 2), {"axis": 2, "block_size": 2}),
    ((1, 37, 3), {"axis": 0, "block_size": 512}),
]


@pytest.mark.parametrize("case", range(18))
def test_quantize_and_dequantize(compare: Run, case: int) -> None:
    dtype = [*INTEGERS, *FLOAT8, ml.float4_e2m1fn][case % 11]
    shape, attributes = GRANULARITIES[(case + case // 6) % 6]
    real, weights = [np.float32, np.float16][case // 9], ["", "scale zero"][case % 2]
    zero = draw(dtype, *shape) if dtype in INTEGERS else np.zeros(shape, dtype)
    parameters = {"scale": draw_scales(*shape).astype(real), "zero": zero}
    x = (4 * normal(5, 37, 3)).astype(real)
    (elements,) = compare("QuantizeLinear", {"x": x} | parameters, weights, **attributes)
    compare("DequantizeLinear", {"x": elements} | parameters, weights, **attributes)


def test_quantize_saturates_and_rounds_to_even(run: Run) -> None:
    x = np.array([0.5, 1.5, -2.5, 1e30, -np.inf], np.float32)
    inputs = {"x": x, "scale": np.array(1, np.float32), "zero": np.array(1, np.int8)}
    assert_outputs(run("QuantizeLinear", inputs), [np.array([1, 3, -1, 127, -128], np.int8)])


def test_dequantize_a_large_weight_with_e8m0_scales(run: Run) -> None:
    scale = np.arange(61 * 3, dtype=np.uint8).reshape(61, 3).view(ml.float8_e8m0fnu)
    inputs = {"w": draw(ml.float4_e2m1fn, 61, 71), "scale": scale}
    actual = run("DequantizeLinear", inputs, "w", block_size=32, output_dtype=code(np.float32))
    expected = inputs["w"].astype(np.float32) * scale.astype(np.float32).repeat(32, 1)[:, :71]
    assert_outputs(actual, [expected], rtol=0, atol=0)


@pytest.mark.parametrize(
    "x", [normal(40, 70), normal(3, 90, 257), np.abs(normal(9)), -np.abs(normal(9)), 0 * normal(3)]
)
def test_dynamic_quantize(compare: Run, x: np.ndarray) -> None:
    compare("DynamicQuantizeLinear", {"x": x}, outputs=3)


@pytest.mark.parametrize("weights", ["", "b b_zero"])
@pytest.mark.parametrize(
    ("a", "b", "a_zero", "b_zero"),
    [
        ((8, 16), (16, 17), (), ()),
        ((17, 17), (17, 17), (17,), (17,)),
        ((2, 3, 65), (2, 65, 5), (2, 3, 1), (2, 1, 5)),
        ((70,), (2, 70, 3), (1,), (3,)),
        ((4, 70), (70,), (4,), ()),
    ],
)
def test_matmul_integer(
    run: Run, a: list[int], b: list[int], a_zero: list[int], b_zero: list[int], weights: str
) -> None:
    x, w, x0, w0 = (
        draw(np.uint8, *a),
        draw(np.int8, *b),
        draw(np.uint8, *a_zero),
        draw(np.int8, *b_zero),
    )
    rows = x0[:, None] if x0.ndim == 1 and x.ndim > 1 else x0
    expected = (x.astype(np.int32) - rows) @ (w.astype(np.int32) - w0)
    actual = run("MatMulInteger", {"x": x, "b": w, "a_zero": x0, "b_zero": w0}, weights)
    assert_outputs(actual, [expected])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_matmul(compare: Run, dtype: type[np.generic]) -> None:
    left = {"x": draw(dtype, 2, 9, 40), "xs": draw_scales(2, 9, 1), "x0": draw(dtype, 2, 9, 1)}
    right = {"b": draw(np.int8, 40, 19), "bs": draw_scales(19), "b0": draw(np.int8, 19)}
    result = {"ys": np.array(11.3, np.float32), "y0": draw(dtype)}
    compare("QLinearMatMul", left | right | {f"r_{n}": v for n, v in result.items()}, "b bs b0")


def test_integer_convolutions(compare: Run) -> None:
    x, x0 = draw(np.uint8, 2, 4, 7, 6), draw(np.uint8)
    w, w0 = draw(np.int8, 6, 4, 3, 2), draw(np.int8, 6)
    window = {"pads": [1, 0, 1, 2], "strides": [2, 1]}
    compare("ConvInteger", {"x": x, "w": w, "x0": x0, "w0": w0}, "w w0", **window)
    inputs = {"x": x, "xs": draw_scales(), "x0": x0, "w": w, "ws": draw_scales(6), "w0": w0}
    inputs |= {
        "rs": np.array(9.7, np.float32),
        "r0": x0,
        "bias": draw(np.int16, 6).astype(np.int32),
    }
    compare("QLinearConv", inputs, "w ws w0 bias", **window)


@pytest.mark.parametrize(
    ("dtype", "zero", "scale"), [(np.uint8, 201, 0.25), (np.int8, -7, 0.5), (np.int8, 5, -2)]
)
def test_quantised_image_is_padded_with_its_zero_point(
    tmp_path: Path, dtype: type[np.generic], zero: int, scale: float
) -> None:
    name = np.dtype(dtype).name
    model = parse_onnx(f"""
        g ({name}[n, 8, h, w] x) => (float[n, 20, i, j] y)
        <float xs = {{{scale}}}, {name} x0 = {{{zero}}}, float ws = {{0.125}}> {{
          image = DequantizeLinear(x, xs, x0)
          filters = DequantizeLinear(stored, ws)
          y = Conv<pads = [1, 0, 1, 2], strides = [2, 1]>(image, filters)
        }}""")
    model.graph.initializer.append(numpy_helper.from_array(draw(np.int8, 20, 8, 3, 3), "stored"))
    program = compile_onnx(tmp_path, model)
    for x in draw(dtype, 2, 8, 7, 6), draw(dtype, 1, 8, 1, 1):
        expected = ReferenceEvaluator(model).run(None, {"x": x})
        assert_outputs(program(x), list(expected), rtol=0, atol=0)
    # A negative scale gives -0 for the zero point, which is not the padding.
    assert ("-bit dots" in tercet("inspect", program.artifact)) == (scale > 0)


def pack_rows(values: np.ndarray, bits: int) -> np.ndarray:
    if bits == 8:
        return values
    even = np.pad(values, [(0, 0), (0, values.shape[1] % 2)], constant_values=15)
    return even[:, ::2] | even[:, 1::2] << 4


def round_to_int8(a: np.ndarray, block: int) -> np.ndarray:
    parts = np.split(a, range(block, a.shape[-1], block), -1)
    scales = [np.abs(part).max(-1, keepdims=True) / np.float32(127) for part in parts]
    return np.concatenate(
        [np.rint(p / np.where(s == 0, 1, s)) * s for p, s in zip(parts, scales, strict=True)], -1
    )


@pytest.mark.parametrize("accuracy", [0, 4])
@pytest.mark.parametrize(
    ("bits", "block", "k", "n", "zeros", "dtype", "weights"),
    [
        (4, 32, 96, 50, None, np.float32, "b scales"),
        (4, 32, 75, 33, "packed", np.float32, "b scales zeros bias"),
        (4, 16, 48, 3, "float", np.float16, "b scales zeros"),
        (4, 512, 2048, 5, "packed", np.float32, "b scales zeros"),
        (4, 128, 100, 17, None, np.float32, "b"),
        (4, 32, 75, 7, "packed", np.float32, ""),
        (8, 32, 64, 40, "packed", np.float32, "b scales zeros"),
        (8, 64, 130, 9, None, np.float16, "b scales"),
        (8, 16, 40, 4, "packed", np.float32, ""),
    ],
)
def test_matmul_nbits(
    run: Run,
    bits: int,
    block: int,
    k: int,
    n: int,
    zeros: str | None,
    dtype: type[np.generic],
    weights: str,
    accuracy: int,
) -> None:
    blocks = -(-k // block)
    elements = draw(np.uint8, n, blocks * block) >> (8 - bits)
    scales, bias = draw_scales(n, blocks).astype(dtype), normal(n).astype(dtype)
    points = draw(np.uint8, n, blocks) >> (8 - bits)
    given = pack_rows(points, bits).ravel()
    if zeros == "float":
        given = points = (points + 0.25).astype(dtype)
    elif zeros is None:
        points = np.full_like(points, 2 ** (bits - 1))
    a = normal(2, 5, k).astype(dtype)
    a[0, 1, :block] = 0
    inputs = {"x": a, "b": pack_rows(elements, bits).reshape(n, blocks, -1), "scales": scales}
    inputs |= {"zeros" if zeros else "no_zeros": given, "no_groups": given, "bias": bias}
    attributes = {"K": k, "N": n, "bits": bits, "block_size": block, "accuracy_level": accuracy}
    (actual,) = run("com.microsoft.MatMulNBits", inputs, weights, **attributes)

    w = ((elements.astype(float) - points.repeat(block, 1)) * scales.repeat(block, 1))[:, :k].T
    a = round_to_int8(a.astype(np.float32), block) if accuracy == 4 else a
    expected = a @ w + bias
    bound = (k + 4) * 2.0**-24 * (np.abs(a) @ np.abs(w)) + np.spacing(
        np.abs(expected).astype(dtype)
    )
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    assert (np.abs(actual - expected) <= bound).all()


NBITS = {"x": normal(2, 32), "b": draw(np.uint8, 3, 1, 16), "scales": draw_scales(3)}
SIZES = {"K": 32, "N": 3, "block_size": 32}
GROUPED = NBITS | {"no_zeros": normal(1), "groups": np.zeros(32, np.int32)}
LINEAR = {"a": normal(4, 6), "scale": draw_scales(4, 2)}


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("com.microsoft.MatMulNBits", NBITS, SIZES | {"bits": 2}, "bits is 2; expected 4 or 8"),
        ("com.microsoft.MatMulNBits", NBITS, SIZES | {"block_size": 0}, "block_size is 0"),
        ("com.microsoft.MatMulNBits", NBITS, SIZES | {"N": 2**62}, "number of elements of B"),
        ("com.microsoft.MatMulNBits", NBITS, SIZES | {"block_size": 16}, "elements of scales"),
        ("com.microsoft.MatMulNBits", NBITS, {"K": 32, "N": 3}, "block_size"),
        ("com.microsoft.MatMulNBits", GROUPED, SIZES, "g_idx is not supported"),
        ("QuantizeLinear", LINEAR, {}, "the scale has rank 2; expected 1"),
        ("QuantizeLinear", LINEAR, {"block_size": 2}, "size 1 of the scale is 2; expected 3"),
        ("QuantizeLinear", LINEAR, {"block_size": -3}, "block_size is -3"),
        ("QuantizeLinear", LINEAR, {"output_dtype": 1}, "cannot quantise to float"),
        ("QuantizeLinear", LINEAR, {"precision": 3}, "precision is int8"),
        ("Cast", {"a": normal(1)}, {"to": 24, "round_mode": "even"}, "round_mode"),
    ],
)
def test_bad_node(
    run: Run, operator: str, inputs: Inputs, attributes: Inputs, message: str
) -> None:
    with pytest.raises(Refused, match=message):
        run(operator, inputs, **attributes)
