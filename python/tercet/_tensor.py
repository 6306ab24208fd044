"""Tensors, and their way to and from the arrays of other libraries."""

import sys
from typing import Any

import numpy as np
import numpy.typing as npt

from tercet._native import Error, Handle, Session
from tercet._types import BELOW_A_BYTE, DTYPES, NAMES, PACKED, from_bytes, to_bytes

# DLPack's CPU, and memory that CUDA or ROCm has pinned there.
_HOST_MEMORY = 1, 3, 11
_CPU = 1, 0
_DEFAULT_STREAM = 1
_NEEDS_A_COPY = "the tensor is in the memory of a GPU, and reaches the CPU only as a copy"


class Tensor:
    """A result, or an input from `Model.put`. It stays on its device until it is read.

    NumPy, PyTorch and JAX take it with their `from_dlpack`. They share its memory if that is
    the host's, or if the call was given arrays on its CUDA device, and get a copy otherwise.
    """

    __slots__ = ("_handle", "_stays_on_gpu")

    def __init__(self, handle: Handle, stays_on_gpu: bool = False) -> None:
        self._handle, self._stays_on_gpu = handle, stays_on_gpu

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.shape)

    @property
    def dtype(self) -> np.dtype:
        return DTYPES[self._handle.type]

    def numpy(self) -> np.ndarray:
        """Shares the tensor's memory if that is the host's and its elements are whole bytes."""
        return from_bytes(self._handle.view_bytes(), self._handle.type, self._handle.shape)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False and not self._handle.is_on_host:
            raise ValueError(_NEEDS_A_COPY)
        if copy is False and self.dtype in PACKED:
            raise ValueError(f"{self.dtype} is packed, and reaches NumPy only as a copy")
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        handle = self._handle
        place = tuple(dl_device or self.__dlpack_device__())
        if place == handle.gpu:
            if copy:
                raise BufferError("on a GPU, a tensor is exported only as it is; copy it there")
            view = handle.view_on_gpu(_DEFAULT_STREAM if stream is None else stream)
            return view.__dlpack__(max_version=max_version)
        if place != _CPU:
            raise BufferError(f"a tensor is exported only to the CPU or its own GPU, not {place}")
        if stream is not None:
            raise BufferError("this tensor is exported only to the CPU, so `stream` must be None")
        if copy is False and not handle.is_on_host:
            raise BufferError(_NEEDS_A_COPY)
        if copy and handle.is_on_host:
            handle = Handle.borrow_bytes(handle.view_bytes().copy(), handle.type, self.shape, True)
        capsule = handle.view_for_dlpack().__dlpack__(max_version=max_version)
        if copy or not handle.is_on_host:
            Handle.mark_as_copy(capsule)
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        """Where the view or the copy is."""
        return (self._stays_on_gpu and self._handle.gpu) or _CPU

    def __repr__(self) -> str:
        handle = self._handle
        return (
            f"<tercet.Tensor {f'{handle.type}{handle.shape}' if handle.has_value else 'donated'}>"
        )


def _borrow_numpy(array: np.ndarray) -> Handle:
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if (name := NAMES.get(dtype)) is None:
        raise Error(f"the element type {dtype} is not supported")
    array = np.asarray(array, dtype, order="C")
    return Handle.borrow_bytes(to_bytes(array, name), name, array.shape, array.flags.writeable)


def is_on_gpu(value: object) -> bool:
    """As other libraries see it."""
    locate = getattr(value, "__dlpack_device__", None)
    return locate is not None and locate()[0] not in _HOST_MEMORY


def _make_plain(array: Any) -> tuple[Any, bool]:
    """Also tells if it may be written. JAX's arrays may not, and DLPack does not always say so."""
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return array.detach().resolve_neg().contiguous(), True
    return array, False


def borrow_on_gpu(array: Any, session: Session, position: int) -> Handle:
    place, stream = session.find_gpu(position) or (None, None)
    if place != tuple(array.__dlpack_device__()):
        raise Error("it is on another device than the model; move it there, or to the CPU")
    array, is_writable = _make_plain(array)
    return session.borrow(array.__dlpack__(stream=stream), is_writable, position)


def _borrow_foreign(array: Any) -> Handle:
    if is_on_gpu(array):
        raise Error("it is on another library's device; move it to the CPU first")
    # DLPack has no form for these that both sides agree on.
    if getattr(array, "dtype", None) in BELOW_A_BYTE:
        return _borrow_numpy(np.array(array))
    array, is_writable = _make_plain(array)
    return Handle.borrow(array, is_writable) or _borrow_numpy(np.from_dlpack(array).copy())


def _convert_numbers(numbers: object, dtype: np.dtype | None) -> np.ndarray:
    """Python's numbers have no width, so they take the input's type if that can hold them."""
    try:
        given = np.array(numbers)
        if dtype is None or given.dtype.kind not in "biuf":
            return given
        converted = given.astype(dtype)
    except ValueError as error:
        raise Error(str(error)) from None
    if "float" not in dtype.name and converted.tolist() != given.tolist():
        raise Error(f"its values are not all of type {NAMES[dtype]}")
    return converted


def to_handle(value: object, dtype: np.dtype | None = None) -> Handle:
    """Copies nothing that is dense and row-major."""
    if isinstance(value, Tensor):
        return value._handle
    if isinstance(value, np.ndarray | np.generic):
        return _borrow_numpy(np.asarray(value))
    if hasattr(value, "__dlpack__"):
        return _borrow_foreign(value)
    return _borrow_numpy(_convert_numbers(value, dtype))
