"""Finds inputs that share memory. A compiled model takes each to be apart from the others."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree


def separate(examples: Any) -> Any:
    """Gives each tensor a storage of its own, so that a trace holds for inputs that are apart."""
    seen = set()

    def keep_or_copy(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.layout != torch.strided:
            return tensor
        if (storage := tensor.untyped_storage()._cdata) in seen:
            return copy.deepcopy(tensor.detach())
        seen.add(storage)
        return tensor

    return pytree.tree_map_only(torch.Tensor, keep_or_copy, examples)


def outline(value: torch.Tensor | np.ndarray) -> np.ndarray:
    """An array of the same addresses, which is never read."""
    if isinstance(value, np.ndarray):
        return value
    size = value.element_size()
    interface = {
        "data": (value.const_data_ptr(), True),
        "shape": tuple(value.shape),
        "strides": tuple(size * stride for stride in value.stride()),
        "typestr": f"|V{size}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def find_overlapping(values: Sequence[Any], places: Iterable[int]) -> list[int]:
    """Those of `places` whose value has an element in common with another value."""
    sharers = defaultdict(list)
    storages = {
        i: each.untyped_storage()._cdata if isinstance(each, torch.Tensor) else None
        for i, each in enumerate(values)
        if isinstance(each, np.ndarray)
        or (isinstance(each, torch.Tensor) and each.layout == torch.strided and each.numel())
    }
    for i, storage in storages.items():
        sharers[storage].append(i)
    return [
        i
        for i in places
        if i in storages
        and any(
            other != i and np.shares_memory(outline(values[i]), outline(values[other]))
            for other in sharers[storages[i]]
        )
    ]
