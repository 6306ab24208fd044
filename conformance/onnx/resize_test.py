"""Resize gives the sizes and reads the pixels that PyTorch and ONNX Runtime do."""

import numpy as np
import pytest

from conformance.harness.programs import assert_outputs, compile_onnx, parse_onnx

NEAREST = 'mode = "nearest", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
CORNERS = 'mode = "linear", coordinate_transformation_mode = "align_corners"'
CENTRES = 'coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor"'


def count(size):
    return np.arange(size, dtype=np.float32)


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("opset", "attributes", "size", "scale", "expected"),
    [
        (13, NEAREST, 10, 0.7, [0, 1, 2, 4, 5, 7, 8]),
        (13, NEAREST, 10, 1 / 3, [0, 3, 6]),
        (13, NEAREST, 10, 1.1, [0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9]),
        (13, NEAREST, 5, 1.1, [0, 1, 2, 3, 4]),
        (13, 'mode = "linear"', 5, 1.1, [0, 1, 2, 3, 4]),
        (11, CENTRES.replace("floor", "ceil"), 3, 1, [0, 1, 2]),
        (13, CORNERS, 5, 0.5, [0, 4]),
        (11, CENTRES, 4, 1.5, [0, 1, 1, 2, 3, 3]),
        (10, 'mode = "linear"', 2, 2, [0, 0.5, 1, 1]),
        (10, 'mode = "nearest"', 4, 0.6, [0, 2]),
        (10, 'mode = "nearest"', 2, 3, [0, 0, 0, 1, 1, 1]),
    ],
)
def test_by_a_scale(opset, attributes, size, scale, expected, is_constant, tmp_path):
    given = "" if is_constant else ", float[1] s"
    constant = f", float[1] s = {{{scale}}}" if is_constant else ""
    model = parse_onnx(
        f"""g (float[w] x{given}) => (y) <float[0] roi = {{}}{constant}> {{
          y = Resize<{attributes}>(x, {"roi, " * (opset > 10)}s)
        }}""",
        opset,
    )
    scales = [] if is_constant else [np.float32([scale])]
    outputs = compile_onnx(tmp_path, model)(count(size), *scales)
    assert_outputs(outputs, [np.float32(expected)])


def test_nearest_to_sizes_is_exact(tmp_path):
    text = f"""g (float[w] x, int64[1] size) => (corner, centre) {{
      corner = Resize<{NEAREST}>(x, "", "", size)
      centre = Resize<nearest_mode = "round_prefer_ceil">(x, "", "", size)
    }}"""
    program = compile_onnx(tmp_path, parse_onnx(text))
    for before, after in (14, 18), (26, 64), (20, 6), (30, 33), (100, 224):
        at = np.arange(after)
        expected = [at * before // after, (2 * at + 1) * before // (2 * after)]
        assert_outputs(program(count(before), np.array([after])), np.float32(expected))
