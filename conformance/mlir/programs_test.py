"""MLIR programs against NumPy, each compiled once."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from conformance.harness.programs import Program, Refused, assert_outputs, compile_mlir, normal

Load = Callable[[str], Program]


def read(name: str) -> str:
    return Path(f"conformance/mlir/programs/{name}.mlir").read_text()


@pytest.fixture
def load(tmp_path: Path) -> Load:
    return lambda name: compile_mlir(tmp_path, read(name))


def slide(x: np.ndarray, size: int) -> np.ndarray:
    """Windows of an NHWC image, as [N, H, W, C, size, size]."""
    return np.lib.stride_tricks.sliding_window_view(x, (size, size), (1, 2))


def test_scalars_calls_and_elementwise(load: Load) -> None:
    program = load("elementwise")
    for size in [0, 1, 37]:
        x = normal(size)
        expected = [np.exp(x) * 3, np.int64((size + 6) // 7)]
        assert_outputs(program(x, np.float32(3), np.int64(7)), expected)
    with pytest.raises(Refused, match="the divisor must be positive"):
        program(normal(2), np.float32(3), np.int64(0))


def test_text_from_windows(tmp_path: Path) -> None:
    program = compile_mlir(tmp_path, "\ufeff" + read("elementwise").replace("\n", "\r\n"))
    x = normal(5)
    assert_outputs(program(x, np.float32(1), np.int64(1)), [np.exp(x), np.int64(5)])


def test_named_linalg_ops(load: Load) -> None:
    program = load("dense_layer")
    for rows, depth in [(1, 1), (7, 13), (0, 4), (3, 0)]:
        x, w = normal(rows, depth), normal(depth, 5)
        powers = np.exp(x @ w)
        assert_outputs(program(x, w), [powers / powers.sum(1, keepdims=True), (x @ w).sum(0)])


def test_pack_and_unpack(load: Load) -> None:
    program = load("pack")
    for rows, columns, tile in [(8, 6, 3), (5, 7, 2), (1, 1, 5), (0, 3, 2)]:
        x = normal(rows, columns)
        padded = np.pad(x, [(0, -rows % 4), (0, -columns % tile)], constant_values=9)
        tiles = padded.reshape(len(padded) // 4, 4, padded.shape[1] // tile, tile)
        assert_outputs(program(x, np.int64(tile)), [tiles.transpose(2, 0, 3, 1), x])


def test_winograd_convolution(load: Load) -> None:
    x, w = normal(1, 6, 6, 3), normal(2, 3, 3, 3)
    expected = np.einsum("nhwcij,fijc->nhwf", slide(x, 3), w)
    assert_outputs(load("winograd")(x, w), [expected], atol=1e-4)


def test_reshape_bitcast_and_gather(load: Load) -> None:
    program = load("tensor_ops")
    x, indices = normal(4, 6), np.array([[3], [0], [3]])
    expected = [x.reshape(8, 3), x.view(np.uint32), x[[3, 0, 3]]]
    assert_outputs(program(x, np.array([8, 3], np.int32), indices), expected)
    with pytest.raises(Refused, match=r"model\.mlir:\d+.*2[45].*2[45]"):
        program(x, np.array([5, 5], np.int32), indices)
    with pytest.raises(Refused, match=r"model\.mlir:\d+.*index 4"):
        program(x, np.array([8, 3], np.int32), indices + 1)


def test_structured_control_flow(load: Load) -> None:
    program = load("control_flow")
    for rows, case in [(0, 2), (1, 5), (6, 9), (3, 4)]:
        x = normal(rows, 4)
        chosen = {2: x + x, 5: x * x, 9: x - x}.get(case, x)
        expected = [-x[::-1], x[:, 0].sum(), chosen, np.int64(1 << max(rows - 1, 0).bit_length())]
        assert_outputs(program(x, np.int64(case)), expected)


def test_tosa_network(load: Load) -> None:
    program = load("tosa_network")
    w, bias = normal(4, 3, 3, 2), normal(4)
    for batch in [0, 1, 3]:
        x = normal(batch, 6, 6, 2)
        features = np.einsum("nhwcij,fijc->nhwf", slide(x, 3), w) + bias
        pooled = slide(features.clip(0, 6), 2)[:, ::2, ::2].max((4, 5)).reshape(batch, 16)
        assert_outputs(program(x, w, bias), [pooled, pooled.sum(1, keepdims=True)])


def test_tosa_control_flow_and_broadcasting(load: Load) -> None:
    program = load("tosa_control_flow")
    for size, other, count in [(3, 3, 0), (4, 1, 3), (1, 1, 1)]:
        x, y = normal(size), 2 * normal(other)
        total = x + y if count > 1 else x - y
        assert_outputs(program(x, y, np.int32(count)), [total * np.float32(2**count)])


def test_tosa_rescales_unsigned_bytes(load: Load) -> None:
    x = np.array([0, 1, 128, 200, 255], np.uint8)
    expected = ((x.astype(np.int32) - 128 + 1) >> 1).astype(np.int8)
    assert_outputs(load("tosa_rescale")(x), [expected])


def test_constants_that_upstream_folds_wrongly(tmp_path: Path) -> None:
    program = compile_mlir(
        tmp_path,
        """func.func @main() -> (tensor<2xf32>, f32, f32, f32) {
          %scales = arith.constant dense<[0xFF, 0x00]> : tensor<2xf8E8M0FNU>
          %0 = arith.extf %scales : tensor<2xf8E8M0FNU> to tensor<2xf32>
          %infinity = arith.constant 0x7F800000 : f32
          %six = arith.truncf %infinity : f32 to f4E2M1FN
          %1 = arith.extf %six : f4E2M1FN to f32
          %2 = arith.scaling_extf %six, %infinity : f4E2M1FN, f32 to f32
          %least = arith.constant 0x00 : f8E8M0FNU
          %greatest = arith.constant 0xFE : f8E8M0FNU
          %difference = arith.subf %least, %greatest : f8E8M0FNU
          %3 = arith.extf %difference : f8E8M0FNU to f32
          return %0, %1, %2, %3 : tensor<2xf32>, f32, f32, f32
        }""",
    )
    expected = [[np.nan, 2.0**-127], 6, np.nan, np.nan]
    assert_outputs(program(), [np.array(value, np.float32) for value in expected], 0, 0)


UNDOING_RESHAPES = {
    "expand and collapse": """
        %0 = tensor.expand_shape %x [[0, 1], [2]] output_shape [%n, 2, 2]
            : tensor<?x2xf32> into tensor<?x2x2xf32>
        %y = tensor.collapse_shape %0 [[0, 1], [2]] : tensor<?x2x2xf32> into tensor<?x2xf32>""",
    "collapse and expand": """
        %rows = arith.addi %n, %n : index
        %0 = tensor.collapse_shape %x [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
        %y = tensor.expand_shape %0 [[0, 1]] output_shape [%rows, 2]
            : tensor<?xf32> into tensor<?x2xf32>""",
    "reshape": """
        %two = arith.constant 2 : index
        %rows = arith.addi %n, %n : index
        %shape = tensor.from_elements %rows, %two : tensor<2xindex>
        %y = tensor.reshape %x(%shape) : (tensor<?x2xf32>, tensor<2xindex>) -> tensor<?x2xf32>""",
}


@pytest.mark.parametrize("name", UNDOING_RESHAPES)
def test_reshapes_that_undo_each_other_are_checked(tmp_path: Path, name: str) -> None:
    program = compile_mlir(
        tmp_path,
        f"""func.func @main(%x: tensor<?x2xf32>, %n: index) -> tensor<?x2xf32> {{
          {UNDOING_RESHAPES[name]}
          return %y : tensor<?x2xf32>
        }}""",
    )
    assert_outputs(program(normal(6, 2), np.int64(3)), [normal(6, 2)])
    with pytest.raises(Refused, match=r"model\.mlir:\d+.*elements cannot be reshaped"):
        program(normal(6, 2), np.int64(2))


def test_named_ops_of_rank_0(tmp_path: Path) -> None:
    program = compile_mlir(
        tmp_path,
        """!t = tensor<f32>
        func.func @main(%x: !t, %y: !t) -> !t {
          %0 = linalg.transpose ins(%x : !t) outs(%y : !t) permutation = []
          %1 = linalg.broadcast ins(%0 : !t) outs(%y : !t) dimensions = []
          %2 = linalg.reduce { arith.addf } ins(%1 : !t) outs(%y : !t) dimensions = []
          %3 = linalg.map { arith.mulf } ins(%2, %x : !t, !t) outs(%y : !t)
          %4 = linalg.copy ins(%3 : !t) outs(%y : !t) -> !t
          %5 = linalg.sub ins(%4, %y : !t, !t) outs(%y : !t) -> !t
          %6 = linalg.elementwise kind = #linalg.elementwise_kind<negf>
              ins(%5 : !t) outs(%y : !t) -> !t
          return %6 : !t
        }""",
    )
    assert_outputs(program(np.float32(2), np.float32(5)), [np.float32(-9)])


def test_softmax_of_the_least_floats(tmp_path: Path) -> None:
    program = compile_mlir(
        tmp_path,
        """!t = tensor<?x?xf32>
        func.func @main(%x: !t) -> !t {
          %y = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
          return %y : !t
        }""",
    )
    x = np.float32([[-np.inf, np.finfo(np.float32).min], [-np.inf, -np.inf], [np.nan, 0], [3, 3]])
    assert_outputs(program(x), [np.float32([[0, 1], [np.nan] * 2, [np.nan] * 2, [0.5] * 2])])
