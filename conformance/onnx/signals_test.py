"""Fourier transforms and upsampling, as models of sound use them."""

import numpy as np
import onnx
import pytest

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    compile_onnx,
    normal,
    parse_onnx,
    run_files,
)
from conformance.harness.tensor_files import write_tensor


def to_parts(x):
    return np.stack([x.real, x.imag], -1).astype(np.float32)


def test_transform_of_any_axis_and_length(tmp_path):
    text = """g (float[A,B,C,2] x, int64 length, int64 axis) => (y, back, real) {
      y = DFT(x, length, axis)
      back = DFT<inverse = 1>(x, length, axis)
      real = DFT<inverse = 1, onesided = 1>(x, length, axis)
    }"""
    program, x = compile_onnx(tmp_path, parse_onnx(text)), normal(3, 8, 5, 2)
    for length, axis in (7, 1), (4, -3), (6, 0), (1, 2):
        arguments = x[..., 0] + 1j * x[..., 1], length, axis % 4
        expected = [to_parts(np.fft.fft(*arguments)), to_parts(np.fft.ifft(*arguments))]
        expected.append(np.fft.irfft(*arguments)[..., None].astype(np.float32))
        assert_outputs(program(x, np.int64(length), np.int64(axis)), expected)
    for length, axis, message in (
        (0, 1, "length is 0"),
        (2**31 + 1, 1, "to 2147483648"),
        (4, -1, "last axis"),
    ):
        with pytest.raises(Refused, match=message):
            program(x, np.int64(length), np.int64(axis))


def test_long_transforms_of_any_length(tmp_path):
    """Powers of two, other smooth numbers and primes each take their own way."""
    text = """g (float[B,N,2] x) => (y, back) {
      y = DFT(x)
      back = DFT<inverse = 1>(x)
    }"""
    program = compile_onnx(tmp_path, parse_onnx(text))
    for batch, length in (2, 129), (1, 256), (0, 300), (1, 521):
        x = normal(batch, length, 2)
        expected = [to_parts(f(x[..., 0] + 1j * x[..., 1])) for f in (np.fft.fft, np.fft.ifft)]
        assert_outputs(program(x), expected, atol=1e-4)
    for length in 8193, 2**17, 48_000, 100_003:
        x = normal(1, length, 2)
        y, _ = run_files(
            program.artifact, [write_tensor(tmp_path / "x", x)], tmp_path / str(length)
        )
        expected = to_parts(np.fft.fft(x[..., 0].astype(float) + 1j * x[..., 1]))
        assert_outputs([y], [expected], 0, 5e-6 * length**0.5)


@pytest.mark.parametrize("length", [160, 600, 1024, 1031])
def test_real_transforms_of_a_fixed_length(tmp_path, length):
    text = f"""g (float[B,{length},1] x) => (y, back) <int64 length = {{{length}}}> {{
      y = DFT<onesided = 1>(x)
      back = DFT<inverse = 1, onesided = 1>(y, length)
    }}"""
    x = normal(2, length, 1)
    expected = [to_parts(np.fft.rfft(x[..., 0])), x]
    assert_outputs(compile_onnx(tmp_path, parse_onnx(text))(x), expected, atol=1e-4)


@pytest.mark.parametrize(("opset", "axis"), [(17, 1), (20, 2)])
def test_default_axis(tmp_path, opset, axis):
    model = parse_onnx("g (float[2,4,6,1] x) => (y) { y = DFT<onesided = 1>(x) }", opset)
    x = normal(2, 4, 6, 1)
    expected = to_parts(np.fft.rfft(x[..., 0], axis=axis))
    assert_outputs(compile_onnx(tmp_path, model)(x), [expected])


def test_short_time_transform(tmp_path):
    text = (
        "g (float[B,N] x, float[10] window) => (y) <int64 step = {4}> { y = STFT(x, step, window) }"
    )
    program, window = compile_onnx(tmp_path, parse_onnx(text)), normal(10)
    for x in normal(1, 10), normal(2, 37):
        frames = np.lib.stride_tricks.sliding_window_view(x, 10, 1)[:, ::4]
        assert_outputs(program(x, window), [to_parts(np.fft.rfft(frames * window))])
    with pytest.raises(Refused, match="a frame of 10 does not fit a signal of 9"):
        program(normal(1, 9), window)


@pytest.mark.parametrize(("stride", "kernel"), [(4, 8), (2, 2), (2, 3)])
def test_infinity_reaches_only_the_outputs_of_its_window(tmp_path, stride, kernel):
    node = f"ConvTranspose<strides = [{stride}], pads = [1, 0], group = 2>(x, w)"
    model, w = parse_onnx(f"g (float[1,2,N] x) => (y) {{ y = {node} }}"), normal(2, 3, kernel)
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    x, y = normal(1, 2, 5), np.zeros((2, 3, 4 * stride + kernel), np.float32)
    x[0, 1, 2] = np.inf
    for i in range(5):
        y[..., i * stride :][..., :kernel] += x[0, :, i, None, None] * w
    assert_outputs(compile_onnx(tmp_path, model)(x), [y.reshape(1, 6, -1)[..., 1:]])
