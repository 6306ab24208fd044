"""The CUDA driver API through ctypes, as a user of the library calls it."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import numpy as np

MAX_DYNAMIC_SHARED = 8
CLUSTER_DIMENSION, STARTS_EARLY = 4, 6
# Of a tensor map, by the name of a dtype. Any other moves as bytes.
DATA_TYPES = {"int16": 1, "uint16": 1, "int32": 3, "float16": 6, "float32": 7, "bfloat16": 9}


class DriverError(Exception):
    """Its text is the name of the result, and then the driver's explanation."""


class Traffic(ctypes.Structure):
    _fields_ = (("bytes", c_uint64), ("accesses", c_uint64 * 5))


class Counters(ctypes.Structure):
    _fields_ = (
        ("instructions", c_uint64),
        ("global_reads", Traffic),
        ("global_writes", Traffic),
        ("shared_reads", Traffic),
        ("shared_writes", Traffic),
        ("bank_conflicts", c_uint64),
        ("wgmmas_from_shared", c_uint64),
        ("wgmmas_from_registers", c_uint64),
    )


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("value", c_uint * 16))


class LaunchConfiguration(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("count", c_uint),
    )


Observer = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(Counters), c_void_p)


def to_triple(sizes: int | Sequence[int]) -> Any:
    return (c_uint * 3)(*[*np.atleast_1d(sizes), 1, 1][:3])


class Driver:
    """Has a context of its own on device 0. An address on a device is a `np.uint64`."""

    def __init__(self, path: str, seed: int = 0) -> None:
        self.library = ctypes.CDLL(path)
        self.call("cuInit", 0)
        self.context = self.create("cuCtxCreate_v4", None, 0, 0)
        self.launches: list[Counters] = []
        self.observer = Observer(
            lambda _, counters, __: self.launches.append(Counters.from_buffer_copy(counters[0]))
        )
        self.library.tercetSimObserveLaunches(self.observer, None)
        self.library.tercetSimSetSeed(c_uint64(seed))

    def close(self) -> None:
        self.call("cuCtxDestroy_v2", self.context)
        self.library.tercetSimObserveLaunches(None, None)

    def call(self, name: str, *arguments: Any) -> None:
        def convert(argument: Any) -> Any:
            if isinstance(argument, np.ndarray):
                return c_void_p(argument.ctypes.data)
            return c_uint64(int(argument)) if isinstance(argument, int | np.integer) else argument

        if result := getattr(self.library, name)(*map(convert, arguments)):
            code, text = ctypes.c_char_p(), ctypes.c_char_p()
            self.library.cuGetErrorName(result, byref(code))
            self.library.cuGetErrorString(result, byref(text))
            raise DriverError(b": ".join([code.value or b"", text.value or b""]).decode())

    def create(self, name: str, *arguments: Any) -> np.uint64:
        """Calls a function whose first argument receives a handle or a number."""
        result = c_size_t()
        self.call(name, byref(result), *arguments)
        return np.uint64(result.value)

    def upload(self, array: np.ndarray) -> np.uint64:
        address = self.create("cuMemAlloc_v2", array.nbytes)
        self.call("cuMemcpyHtoD_v2", address, np.ascontiguousarray(array), array.nbytes)
        return address

    def download(self, address: np.uint64, like: np.ndarray) -> np.ndarray:
        array = np.empty(like.shape, like.dtype)
        self.call("cuMemcpyDtoH_v2", array, address, array.nbytes)
        return array

    def load(self, ptx: str, name: str = "kernel") -> np.uint64:
        module = self.create("cuModuleLoadData", ptx.encode())
        return self.create("cuModuleGetFunction", module, name.encode())

    def map_tensor(
        self,
        address: np.uint64,
        like: np.ndarray,
        box: Sequence[int],
        swizzle: int = 0,
        steps: Sequence[int] = (),
        fill: int = 0,
    ) -> np.ndarray:
        """Dimensions are in NumPy's order, and `like` may be a view with wider strides."""
        room = np.zeros(192, np.uint8)
        result = room[-room.ctypes.data % 64 :][:128]
        self.call(
            "cuTensorMapEncodeTiled",
            result,
            DATA_TYPES.get(like.dtype.name, 0),
            like.ndim,
            address,
            np.array(like.shape[::-1], np.uint64),
            np.array(like.strides[-2::-1], np.uint64),
            np.array(box[::-1], np.uint32),
            np.array(steps[::-1] or [1] * like.ndim, np.uint32),
            0,
            swizzle,
            0,
            fill,
        )
        return result

    def launch(
        self,
        function: np.uint64,
        arguments: Sequence[np.ndarray | np.generic],
        grid: int | Sequence[int] = 1,
        block: int | Sequence[int] = 32,
        shared: int = 0,
        cluster: int = 0,
        stream: np.uint64 | int = 0,
        starts_early: bool = False,
    ) -> None:
        values = [np.array(argument) for argument in arguments]
        attributes = (LaunchAttribute * 2)(
            LaunchAttribute(STARTS_EARLY, (c_uint * 16)(starts_early)),
            LaunchAttribute(CLUSTER_DIMENSION, (c_uint * 16)(cluster, 1, 1)),
        )
        configuration = LaunchConfiguration(
            to_triple(grid),
            to_triple(block),
            shared,
            int(stream),
            attributes,
            1 + (cluster > 0),
        )
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        self.call("cuLaunchKernelEx", byref(configuration), function, pointers, None)
