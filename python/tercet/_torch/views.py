"""Gives a graph's results the strides and the sharing of memory that eager mode would.

A model's results are dense and apart. But the code after a graph may write through one that was a
view of an argument, or of another result.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from tercet._native import Error


def find_storage(value: Any) -> StorageWeakRef | None:
    return StorageWeakRef(value.untyped_storage()) if isinstance(value, torch.Tensor) else None


def list_numbers(value: Any) -> Sequence[Any]:
    if isinstance(value, torch.Tensor):
        return *value.shape, *value.stride(), value.storage_offset()
    return [value]


def find_byte_offset(tensor: torch.Tensor) -> Any:
    return tensor.storage_offset() * tensor.element_size()


class Symbols:
    """The sizes of one call. They are looked for only if some layout needs them."""

    def __init__(self, traced: Sequence[Any], real: Sequence[Any]) -> None:
        self._unread = self._read(traced, real)
        self._known: dict[Any, int] = {}

    @staticmethod
    def _read(traced: Sequence[Any], real: Sequence[Any]) -> Iterator[tuple[Any, int]]:
        for abstract, concrete in zip(traced, real, strict=True):
            for symbol, number in zip(list_numbers(abstract), list_numbers(concrete), strict=False):
                if isinstance(symbol, torch.SymInt) and symbol.node._expr.is_Symbol:
                    yield symbol.node._expr, number

    def evaluate(self, size: Any) -> int:
        if not isinstance(size, torch.SymInt):
            return int(size)
        formula = size.node._expr
        while not formula.free_symbols <= self._known.keys():
            if (found := next(self._unread, None)) is None:
                raise Error(
                    "a result is a view whose place depends on data, which is not supported"
                )
            self._known.setdefault(*found)
        return int(formula.xreplace(self._known))


def fill(view: torch.Tensor, value: torch.Tensor) -> None:
    """An element that the view repeats is written once."""
    once = tuple(slice(None) if stride else slice(1) for stride in view.stride())
    view[once].copy_(value[once])


class Views:
    def __init__(self, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        """Both are as they were traced."""
        self._arguments, self._results = arguments, results
        sources = {find_storage(each): i for i, each in enumerate(arguments)}
        storages = list(map(find_storage, results))
        sharers = Counter(storages)
        # For each result that needs it: its storage, and the argument that has that too.
        self._plans = {
            i: (storage, sources.get(storage))
            for i, storage in enumerate(storages)
            if storage is not None
            and (storage in sources or sharers[storage] > 1 or not results[i].is_contiguous())
        }
        self._offsets = [
            find_byte_offset(each) if isinstance(each, torch.Tensor) else 0
            for each in (*arguments, *results)
        ]

    def restore(self, arguments: Sequence[Any], results: list[Any]) -> list[Any]:
        if not self._plans:
            return results
        # A dense result tells its sizes, and nothing of its strides.
        sizes = [
            pair
            for traced, real in zip(self._results, results, strict=True)
            if isinstance(traced, torch.Tensor)
            for pair in zip(traced.shape, real.shape, strict=True)
        ]
        symbols = Symbols(
            [*self._arguments, *(symbol for symbol, _ in sizes)],
            [*arguments, *(number for _, number in sizes)],
        )
        made: dict[StorageWeakRef, torch.UntypedStorage] = {}
        for i, (key, source) in self._plans.items():
            traced, value = self._results[i], results[i]
            if source is not None and traced is self._arguments[source]:
                results[i] = arguments[source]
                continue
            offset = symbols.evaluate(self._offsets[len(arguments) + i])
            if source is None:
                storage = made.setdefault(key, torch.UntypedStorage(device=value.device))
            else:
                storage = arguments[source].untyped_storage()
                offset += find_byte_offset(arguments[source])
                offset -= symbols.evaluate(self._offsets[source])
            strides = list(map(symbols.evaluate, traced.stride()))
            # A new storage grows to hold each view.
            results[i] = value.new_empty(0).set_(
                storage, offset // value.element_size(), value.shape, strides
            )
            if source is None:
                fill(results[i], value)
        return results
