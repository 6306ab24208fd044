"""What a scatter does to the caller's memory, seen through the C API."""

import ctypes
import mmap
import os
from ctypes import byref, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

from conformance.harness.programs import Refused, compile_onnx, normal, parse_onnx

API = ctypes.CDLL(os.environ["LIBTERCET"])
for name in ("ProgramLoad", "SessionCreate", "TensorCreate", "TensorBorrow", "SessionCall"):
    getattr(API, "tercet" + name).restype = c_void_p
API.tercetTensorGetHostData.restype = ctypes.POINTER(ctypes.c_float)
API.tercetTensorGetSizes.restype = ctypes.POINTER(c_int64)
API.tercetErrorGetMessage.restype = ctypes.c_char_p
TYPES = {"int64": 5, "float32": 12}
COLUMNS = 1024


def check(error):
    if error:
        raise Refused(API.tercetErrorGetMessage(c_void_p(error)).decode())


def create(function, *arguments):
    handle = c_void_p()
    check(function(*arguments, byref(handle)))
    return handle


def view(matrix):
    shape = API.tercetTensorGetSizes(matrix)[:2]
    return np.ctypeslib.as_array(API.tercetTensorGetHostData(matrix), shape)


@pytest.fixture
def start(tmp_path):
    """Gives a function that returns `y`, and the output `also`, without copying them."""

    def start_session(body, *flags, also=None):
        names = ["y", also] if also else ["y"]
        model = parse_onnx(
            f"g (float[R,{COLUMNS}] x, int64[N,1] i, float[N,{COLUMNS}] u)"
            f" => ({', '.join('float[?,?] ' + name for name in names)}) {body}"
        )
        path = bytes(compile_onnx(tmp_path, model, *flags).artifact)
        session = create(API.tercetSessionCreate, create(API.tercetProgramLoad, path), None)

        def call(*arrays):
            inputs = (c_void_p * len(arrays))()
            for position, array in enumerate(arrays):
                inputs[position] = handle = create(API.tercetTensorCreate)
                shape = c_size_t(array.ndim), (c_int64 * array.ndim)(*array.shape)
                data = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
                check(API.tercetTensorBorrow(handle, TYPES[array.dtype.name], *shape, *data))
            outputs = (c_void_p * len(names))(*(create(API.tercetTensorCreate) for _ in names))
            counts = c_size_t(len(arrays)), c_size_t(len(names))
            check(API.tercetSessionCall(session, inputs, counts[0], outputs, counts[1]))
            return [view(c_void_p(output)) for output in outputs]

        return call

    return start_session


def count_resident_bytes():
    """The runtime touches the memory that it takes from the system, and keeps it."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def map_untouched(rows):
    pages = mmap.mmap(-1, rows * COLUMNS * 4, mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, np.float32).reshape(rows, COLUMNS)


def count_touched_bytes(array):
    flags = np.zeros(array.nbytes // mmap.PAGESIZE, np.uint8)
    memory = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
    assert ctypes.CDLL(None).mincore(*memory, c_void_p(flags.ctypes.data)) == 0
    return int((flags & 1).sum()) * mmap.PAGESIZE


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("{ v = Add(u, u)  y = ScatterND(x, i, v) }", lambda u: 2 * u),
        ("{ v = GatherND(x, i)  w = Sub(v, u)  y = ScatterND(x, i, w) }", lambda u: -u),
    ],
)
def test_donated_scatter_costs_the_same_into_any_destination(start, body, result):
    call = start(body, "--donate=x=y")
    indices, updates = np.arange(8)[:, None] * 100, normal(8, COLUMNS)
    call(map_untouched(1024), indices, updates)
    for rows in (1024, 65536):
        x = map_untouched(rows)
        before = count_resident_bytes()
        (y,) = call(x, indices, updates)
        assert count_resident_bytes() - before < 2**21
        assert y.ctypes.data == x.ctypes.data
        assert count_touched_bytes(x) == updates.nbytes
        np.testing.assert_array_equal(y[indices[:, 0]], result(updates))


def test_scatter_waits_for_the_readers_of_its_destination(start):
    call = start("{ y = ScatterND(x, i, u)  old = GatherND(x, i) }", "--donate=x=y", also="old")
    x, indices, updates = normal(9, COLUMNS), np.array([[3], [-1]]), normal(2, COLUMNS)
    y, old = call(x, indices, updates)
    assert y.ctypes.data == x.ctypes.data
    np.testing.assert_array_equal(y[[3, -1]], updates)
    np.testing.assert_array_equal(old, normal(9, COLUMNS)[[3, -1]])


def test_live_destination_is_copied_once(start):
    call = start('{ v = ScatterND(x, i, u)  y = ScatterND<reduction = "add">(v, i, u) }')
    x, indices, updates = map_untouched(16384), np.array([[3], [-1]]), normal(2, COLUMNS)
    call(x[:8], indices, updates)
    before = count_resident_bytes()
    (y,) = call(x, indices, updates)
    assert round((count_resident_bytes() - before) / x.nbytes) == 1
    np.testing.assert_array_equal(y[[3, -1]], 2 * updates)
    assert not x.any()


@pytest.mark.parametrize(
    "body",
    ["{ y = ScatterND(x, i, u) }", "{ j = Mod(i, n)  v = GatherND(u, i)  y = ScatterND(x, j, v) }"],
)
def test_failure_leaves_a_donated_destination_intact(start, body):
    call = start("<int64 n = {500}> " + body, "--donate=x=y")
    x, indices = normal(500, COLUMNS), np.arange(2000)[:, None] % 500
    indices[-1] = 2000
    with pytest.raises(Refused, match="index 2000 is out of range"):
        call(x, indices, normal(2000, COLUMNS))
    np.testing.assert_array_equal(x, normal(500, COLUMNS))
