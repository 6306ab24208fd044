"""Calls a checkpoint's compiled program, and keeps its cache. docs/llm.md has its signature."""

import math
import mmap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tercet._model import Model, has_ranks
from tercet._tensor import Tensor

PAGE_TOKENS = 128


@dataclass(frozen=True)
class Work:
    """One sequence's part of a call."""

    tokens: Sequence[int]
    # With those tokens.
    length: int
    pages: Sequence[int]
    # How many of the last tokens get logits, and a next token.
    wanted: int
    # Whether the whole sequence is past the program's short context.
    is_long: bool = False
    temperature: float = 0
    top_k: int = 0
    top_p: float = 1
    seed: int = 0


def map_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Unlike the heap, it takes memory only where it is written, and gives all back when freed."""
    memory = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, mmap.MAP_PRIVATE)
    return np.frombuffer(memory, dtype).reshape(shape)


class Program:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._inputs = [each for each in model.inputs if each.donated_to is not None]
        self._can_be_long = any(each.name == "is_long" for each in model.inputs)
        self._shapes = [[int(size or 0) for size in each.shape[1:]] for each in self._inputs]
        self.page_tokens = PAGE_TOKENS
        self.page_bytes = sum(
            math.prod(shape) * each.dtype.itemsize
            for shape, each in zip(self._shapes, self._inputs, strict=True)
        )
        self.vocabulary = int(model.outputs[0].shape[1] or 0)
        self.clear()
        limits = [int(each.numpy()) for each in self._call([])[2:]]
        # A sequence that grows past the second has other keys for all its tokens.
        self.context, self.short_context = limits[0], limits[-1]

    def clear(self) -> None:
        self.pages = 0
        self._caches: list[Tensor | np.ndarray] = [
            np.zeros((0, *shape), each.dtype)
            for shape, each in zip(self._shapes, self._inputs, strict=True)
        ]

    def grow(self, pages: int) -> None:
        for i, cache in enumerate(self._caches):
            larger = map_zeros((pages, *cache.shape[1:]), cache.dtype)
            larger[: cache.shape[0]] = np.asarray(cache)
            # One at a time, so that rank 0 never holds the caches of all ranks.
            is_spread = has_ranks(self.model._device)
            self._caches[i] = self.model.put(self._inputs[i].name, larger) if is_spread else larger
        self.pages = pages

    def run(self, works: Sequence[Work]) -> tuple[Tensor, list[int]]:
        """Gives the wanted logits and next tokens. If it fails, the cache has to be cleared."""
        logits, tokens, *_ = self._call(works)
        return logits, tokens.numpy().tolist()

    def _call(self, works: Sequence[Work]) -> list[Tensor]:
        ends = np.cumsum([len(work.tokens) for work in works], dtype=np.int64)
        # A GPU's kernels follow what divides a size, and other kernels need another recording.
        most = max((len(work.pages) for work in works), default=0)
        table = np.zeros((len(works), most + -most % 16), np.int64)
        for row, work in zip(table, works, strict=True):
            row[: len(work.pages)] = work.pages
        wanted = [i for w, end in zip(works, ends, strict=True) for i in range(end - w.wanted, end)]
        askers = [work for work in works for _ in range(work.wanted)]
        outputs = self.model(
            np.array([token for work in works for token in work.tokens], np.int64),
            ends,
            np.array([work.length for work in works], np.int64),
            table,
            np.array(wanted, np.int64),
            np.array([work.temperature for work in askers], np.float32),
            np.array([work.top_k for work in askers], np.int64),
            np.array([work.top_p for work in askers], np.float32),
            np.array([work.seed for work in askers], np.int64),
            *[np.array([work.is_long for work in works], np.bool_)] * self._can_be_long,
            *self._caches,
        )
        first_cache = len(outputs) - len(self._caches)
        self._caches = list(outputs[first_cache:])
        return outputs[:first_cache]
