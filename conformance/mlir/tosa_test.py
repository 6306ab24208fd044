"""TOSA's ops against NumPy, with dynamic sizes and with infinities."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_mlir, normal

ELEMENTS = {"float32": "f32", "int8": "i8", "int32": "i32"}


def write_type(value, is_dynamic):
    sizes = "".join("?x" if is_dynamic else f"{size}x" for size in value.shape)
    return f"tensor<{sizes}{ELEMENTS[value.dtype.name]}>"


def write_attribute(value):
    if isinstance(value, list):
        return f"array<i64: {', '.join(map(str, value))}>"
    return f"{value} : i32" if isinstance(value, int) else value


def write_op(name, inputs, constants, result, is_dynamic=True, **attributes):
    """A constant is a list for a shape, or a NumPy scalar for a zero point."""
    types, text = [write_type(value, is_dynamic) for value in inputs], ""
    arguments = ", ".join(f"%x{i}: {each}" for i, each in enumerate(types))
    for value in constants:
        if isinstance(value, list):
            op, kind, own = (
                "const_shape",
                f"tensor<{len(value)}xindex>",
                f"!tosa.shape<{len(value)}>",
            )
        else:
            op, kind = "const", write_type(value[None], False)
            own = kind
        text += (
            f'%x{len(types)} = "tosa.{op}"() {{values = dense<{value}> : {kind}}} : () -> {own}\n'
        )
        types.append(own)
    listed = ", ".join(f"{key} = {write_attribute(value)}" for key, value in attributes.items())
    output = write_type(result, is_dynamic)
    return f"""func.func @main({arguments}) -> {output} {{
      {text}
      %y = "tosa.{name}"({", ".join(f"%x{i}" for i in range(len(types)))}) {{{listed}}}
          : ({", ".join(types)}) -> {output}
      return %y : {output}
    }}"""


@pytest.fixture(params=[False, True], ids=["static", "dynamic"])
def check(request, tmp_path):
    def check_op(name, inputs, constants, expected, **attributes):
        text = write_op(name, inputs, constants, expected, request.param, **attributes)
        assert_outputs(compile_mlir(tmp_path, text)(*inputs), [expected])

    return check_op


def draw(dtype, *shape):
    return (normal(*shape) * (1 if dtype == np.float32 else 40)).clip(-128, 127).astype(dtype)


def slide(x, window, pad, stride, dilation=None, fill=0):
    """The windows of a channels-last image, as [N, places..., C, window...]."""
    dilation = dilation or [1] * len(window)
    pads = [(0, 0), *zip(pad[::2], pad[1::2], strict=True), (0, 0)]
    extents = [(size - 1) * step + 1 for size, step in zip(window, dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, pads, constant_values=fill), extents, range(1, x.ndim - 1)
    )
    return windows[tuple(slice(None, None, step) for step in [1, *stride, 1, *dilation])]


# The type of the operands and of the result, and the zero points of the image and of the weight.
KINDS = pytest.mark.parametrize(
    ("dtype", "wide", "zeros"), [(np.float32, np.float32, (0, 0)), (np.int8, np.int32, (5, -3))]
)


@KINDS
@pytest.mark.parametrize(
    ("name", "image", "weight", "formula", "filters"),
    [
        ("conv2d", (2, 8, 7, 3), (4, 3, 2, 3), "nyxcij,fijc->nyxf", 4),
        ("conv3d", (1, 8, 7, 4, 2), (3, 3, 2, 2, 2), "nzyxcijk,fijkc->nzyxf", 1),
        ("depthwise_conv2d", (2, 8, 7, 3), (3, 2, 3, 2), "nyxcij,ijcm->nyxcm", 6),
    ],
    ids=["2d", "3d", "depthwise"],
)
def test_convolutions(check, dtype, wide, zeros, name, image, weight, formula, filters):
    x, w, bias, rank = (
        draw(dtype, *image),
        draw(dtype, *weight),
        draw(wide, filters),
        len(image) - 2,
    )
    steps = {"pad": [0, 1, 2, 1, 0, 0][: 2 * rank], "stride": [2, 1, 1][:rank]}
    steps["dilation"] = [1, 2, 1][:rank]
    sums = np.einsum(
        formula,
        slide(x.astype(wide) - zeros[0], (3, 2, 2)[:rank], **steps),
        w.astype(wide) - zeros[1],
    )
    expected = sums.reshape(*sums.shape[: rank + 1], -1) + bias
    acc_type = ELEMENTS[expected.dtype.name]
    check(name, [x, w, bias], list(map(dtype, zeros)), expected, acc_type=acc_type, **steps)


@KINDS
def test_transposed_convolution(check, dtype, wide, zeros):
    x, w, bias = draw(dtype, 2, 3, 4, 3), draw(dtype, 2, 3, 2, 3), draw(wide, 2)
    whole = np.zeros((2, 7, 11, 2), wide)
    for i, j in np.ndindex(3, 2):
        terms = (x.astype(wide) - zeros[0]) @ (w[:, i, j].astype(wide) - zeros[1]).T
        whole[:, i : i + 5 : 2, j : j + 10 : 3] += terms
    expected = np.pad(whole[:, 1:], [(0, 0), (0, 1), (2, 0), (0, 0)]) + bias
    attributes = {"out_pad": [-1, 1, 2, 0], "stride": [2, 3], "acc_type": ELEMENTS[bias.dtype.name]}
    check("transpose_conv2d", [x, w, bias], list(map(dtype, zeros)), expected, **attributes)


POOL = {"kernel": [3, 2], "pad": [1, 1, 0, 1], "stride": [2, 1]}


def list_windows(x, fill):
    return slide(x.astype(float), POOL["kernel"], POOL["pad"], POOL["stride"], fill=fill)


def test_average_pool_does_not_count_padding(check):
    x = normal(2, 7, 5, 3)
    expected = np.nanmean(list_windows(x, np.nan), (4, 5)).astype(np.float32)
    check("avg_pool2d", [x], [np.float32(0)] * 2, expected, acc_type="f32", **POOL)


def test_average_pool_of_integers_rounds_away_from_zero_and_saturates(check):
    x = draw(np.int8, 2, 7, 5, 3)
    means = np.nanmean(list_windows(x, np.nan) + 7, (4, 5))
    expected = (np.trunc(means + np.copysign(0.5, means)) + 110).clip(-128, 127).astype(np.int8)
    check("avg_pool2d", [x], [np.int8(-7), np.int8(110)], expected, acc_type="i32", **POOL)


def test_a_window_that_does_not_fit_fails_the_call(tmp_path):
    x = normal(1, 1, 4, 1)
    text = write_op("max_pool2d", [x], [], x, kernel=[3, 2], pad=[0] * 4, stride=[1, 1])
    with pytest.raises(Refused, match=r"model\.mlir:\d+.*a window of 3 does not fit .* 1"):
        compile_mlir(tmp_path, text)(x)


LEAST = np.finfo(np.float32).min
EDGES = np.float32(
    [[-np.inf, -np.inf], [-np.inf, LEAST], [np.nan, -np.inf], [2, np.nan], [np.nan, np.nan], [1, 1]]
)
MODES = pytest.mark.parametrize(
    ("mode", "maximum"), [('"PROPAGATE"', np.maximum), ('"IGNORE"', np.fmax)]
)


@MODES
@pytest.mark.parametrize(("name", "sign"), [("reduce_max", 1), ("reduce_min", -1)])
def test_extrema_of_infinities(check, mode, maximum, name, sign):
    expected = sign * maximum.reduce(EDGES, 1, keepdims=True)
    check(name, [sign * EDGES], [], expected, axis=1, nan_mode=mode)


@MODES
def test_max_pool_of_infinities(check, mode, maximum):
    expected = np.stack([maximum.reduce(EDGES, 1), EDGES[:, 1]], 1)[None, ..., None]
    window = {"kernel": [1, 2], "pad": [0, 0, 0, 1], "stride": [1, 1]}
    check("max_pool2d", [EDGES[None, ..., None]], [], expected, nan_mode=mode, **window)


@pytest.mark.parametrize(
    ("mode", "expected"), [('"PROPAGATE"', [0, 1, 0, 1, 0, 0]), ('"IGNORE"', [0, 1, 1, 0, 0, 0])]
)
def test_argmax_of_infinities(check, mode, expected):
    check("argmax", [EDGES], [], np.int32(expected), axis=1, nan_mode=mode)


def test_extrema_of_integers(check):
    x = draw(np.int8, 3, 7, 5, 2)
    check("argmax", [x], [], x.argmax(1).astype(np.int32), axis=1)
    check("reduce_min", [x], [], x.min(2, keepdims=True), axis=2)
    check("max_pool2d", [x], [], list_windows(x, -128).max((4, 5)).astype(np.int8), **POOL)


def test_tile(check):
    x = normal(2, 3, 4)
    check("tile", [x], [[3, 1, 2]], np.tile(x, (3, 1, 2)))


@pytest.mark.parametrize("mode", ["BILINEAR", "NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_resize(check, mode, dtype):
    x = draw(dtype, 2, 4, 5, 3)
    y = x.astype(float)
    # Twice the height between pixels' centres, and 3/2 of the width between the corners.
    for axis, places in (1, np.arange(8) / 2 - 0.25), (2, np.arange(7) * 2 / 3):
        places = places if mode == "BILINEAR" else np.floor(places + 0.5)
        y = np.apply_along_axis(lambda v, at=places: np.interp(at, range(len(v)), v), axis, y)
    is_scaled = dtype == np.int8 and mode == "BILINEAR"
    expected = (y * 4 * 3).round().astype(np.int32) if is_scaled else y.astype(dtype)
    check("resize", [x], [[4, 2, 3, 2], [-1, 0], [1, 0]], expected, mode=f'"{mode}"')


def test_a_slice_to_the_end(check):
    x = normal(4, 5)
    check("slice", [x], [[1, 2], [-1, 2]], x[1:, 2:4])


@pytest.mark.parametrize(
    ("name", "attributes", "compute"),
    [
        ("reduce_sum", {"axis": 1}, lambda x: x.sum(1, keepdims=True)),
        ("reverse", {"axis": 1}, lambda x: x[:, ::-1]),
        ("transpose", {"perms": "array<i32: 1, 0>"}, np.transpose),
    ],
)
def test_a_static_result_of_a_dynamic_operand(tmp_path, name, attributes, compute):
    x = normal(2, 3)
    text = write_op(name, [x], [], compute(x), False, **attributes)
    program = compile_mlir(
        tmp_path,
        text.replace(": tensor<2x3", ": tensor<?x?", 1).replace("(tensor<2x3", "(tensor<?x?"),
    )
    assert_outputs(program(x), [compute(x)])
    with pytest.raises(Refused, match=r"should be 2, but is 4"):
        program(normal(4, 3))


def test_reshapes_that_undo_each_other_are_checked(tmp_path):
    program = compile_mlir(
        tmp_path,
        """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
          %rows = tosa.const_shape {values = dense<[-1, 4]> : tensor<2xindex>}
              : () -> !tosa.shape<2>
          %flat = tosa.const_shape {values = dense<-1> : tensor<1xindex>} : () -> !tosa.shape<1>
          %0 = tosa.reshape %x, %rows : (tensor<?xf32>, !tosa.shape<2>) -> tensor<?x4xf32>
          %1 = tosa.reshape %0, %flat : (tensor<?x4xf32>, !tosa.shape<1>) -> tensor<?xf32>
          return %1 : tensor<?xf32>
        }""",
    )
    assert_outputs(program(normal(8)), [normal(8)])
    with pytest.raises(Refused, match=r"model\.mlir:5.*7 elements cannot be reshaped into 4"):
        program(normal(7))
