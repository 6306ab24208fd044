"""Notices any change to the tensors that were compiled into a model.

A version counter misses writes through `.data`, and reading every weight in every call is too
slow. So each storage is marked as copy-on-write, with no copy; PyTorch clears that mark before any
write. Only then is the tensor's checksum taken again.
"""

import ctypes
import operator
import zlib
from collections.abc import Iterable
from pathlib import Path

import torch


def list_mapped_files() -> list[range]:
    """The addresses that files are mapped at, privately."""
    fields = (line.split() for line in Path("/proc/self/maps").read_bytes().splitlines())
    return [
        range(*(int(end, 16) for end in span.split(b"-")))
        for span, access, _, _, inode, *_ in fields
        if access.endswith(b"p") and int(inode)
    ]


def locate(tensor: torch.Tensor) -> tuple[object, ...]:
    return tensor.const_data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def take_checksum(tensor: torch.Tensor) -> int:
    dense = tensor.detach().cpu().contiguous()
    return zlib.crc32((ctypes.c_char * dense.nbytes).from_address(dense.const_data_ptr()))


class WatchedTensor:
    def __init__(self, tensor: torch.Tensor, files: list[range]) -> None:
        # A checkpoint's mapping cannot be marked, so the weight moves out of it.
        if not tensor.untyped_storage().resizable() and any(
            tensor.const_data_ptr() in each for each in files
        ):
            tensor.data = tensor.data.clone()
        self._tensor, self._place, self._checksum = tensor, locate(tensor), take_checksum(tensor)
        self._mark()

    def _mark(self) -> None:
        """Memory that NumPy or another process can write stays unmarked, and is read each time."""
        if self._tensor.untyped_storage().resizable() and not self._tensor.is_shared():
            torch._lazy_clone(self._tensor.detach())

    def has_changed(self) -> bool:
        tensor = self._tensor
        if locate(tensor) != self._place:
            return True
        if torch._C._is_cow_tensor(tensor):
            return False
        if take_checksum(tensor) != self._checksum:
            return True
        self._mark()
        return False


class Watch:
    def __init__(self, tensors: Iterable[torch.Tensor], module: torch.nn.Module | None) -> None:
        files = list_mapped_files()
        self._tensors = [WatchedTensor(tensor, files) for tensor in tensors]
        # A tensor or a layer may also be replaced.
        self._slots = [
            (table, list(table.values()))
            for layer in (module.modules() if module is not None else ())
            for table in (layer._parameters, layer._buffers, layer._modules)
            if table
        ]

    def has_changed(self) -> bool:
        return any(
            len(table) != len(before) or not all(map(operator.is_, table.values(), before))
            for table, before in self._slots
        ) or any(each.has_changed() for each in self._tensors)
