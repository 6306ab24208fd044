"""Arrays of another library in a GPU's memory. That library is played by the simulator's API."""

import ctypes
import os

import numpy as np
import pytest

import tercet
from conformance.harness.programs import normal, parse_onnx

PLACE = 12, 0
MODEL = "g (float[N] x) => (float[N] y) { y = Add(x, x) }"
get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def locate(capsule):
    """The first field of a DLTensor, which is its address."""
    return ctypes.c_uint64.from_address(get_pointer(capsule, b"dltensor"))


class Array:
    """It has memory and a stream of its own, and starts `skipped` elements into that memory."""

    def __init__(self, values, skipped=0):
        self.model = tercet.compile(parse_onnx(MODEL), device="hopper-sim")
        # Its work is queued, and has not run.
        self.tensor, self.skipped = self.model(values / 2)[0], skipped

    def __dlpack_device__(self):
        return PLACE

    def __dlpack__(self, stream):
        capsule = self.tensor.__dlpack__(stream=stream, dl_device=PLACE)
        locate(capsule).value += 4 * self.skipped
        shape = ctypes.c_uint64.from_address(ctypes.addressof(locate(capsule)) + 24).value
        ctypes.c_int64.from_address(shape).value -= self.skipped
        return capsule


@pytest.fixture(scope="module")
def model():
    return tercet.compile(parse_onnx(MODEL), device="hopper-sim")


@pytest.mark.parametrize(("count", "skipped"), [(5000, 0), (5000, 1), (1, 1), (3, 0)])
def test_an_array_on_the_gpu_is_read_there(model, count, skipped):
    for _ in range(3):
        (y,), traffic = model.measure(Array(normal(count), skipped))
        assert traffic.copied_bytes == 0
        np.testing.assert_array_equal(y, 2 * normal(count)[skipped:])
        np.testing.assert_array_equal(model(Array(normal(count), skipped))[0], y)


def test_results_stay_where_the_inputs_were(model):
    assert model(normal(4))[0].__dlpack_device__() == (1, 0)
    (y,) = model(Array(normal(4)))
    assert y.__dlpack_device__() == model(y)[0].__dlpack_device__() == PLACE
    np.testing.assert_array_equal(np.from_dlpack(y, device="cpu"), 2 * normal(4))


def test_the_stream_that_takes_a_result_waits_for_it(model):
    cuda, context, stream = (
        ctypes.CDLL(os.environ["SIMULATOR"]),
        ctypes.c_void_p(),
        ctypes.c_void_p(),
    )
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == cuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
    for step in range(4):
        capsule = model(normal(5000) + step)[0].__dlpack__(stream=stream.value, dl_device=PLACE)
        got = np.empty(5000, np.float32)
        to, size = ctypes.c_void_p(got.ctypes.data), ctypes.c_size_t(got.nbytes)
        assert cuda.cuMemcpyDtoHAsync_v2(to, locate(capsule), size, stream) == 0
        assert cuda.cuStreamSynchronize(stream) == 0
        np.testing.assert_array_equal(got, 2 * (normal(5000) + step))


def test_an_array_on_another_device_is_refused():
    with pytest.raises(tercet.Error, match="input 'x': it is on another device than the model"):
        tercet.compile(parse_onnx(MODEL))(Array(normal(4)))
