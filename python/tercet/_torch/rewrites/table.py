"""The table that each family of rewrites adds to."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

aten, prims = torch.ops.aten, torch.ops.prims
Function = TypeVar("Function", bound=Callable[..., Any])
REWRITES: dict[Any, Callable[..., Any]] = {}


def rewrite(*ops: Any) -> Callable[[Function], Function]:
    """The function takes the op's arguments. If it gives NotImplemented, the op stays."""

    def register(function: Function) -> Function:
        REWRITES.update(dict.fromkeys(ops, function))
        return function

    return register


def count_along(x: torch.Tensor, dim: int) -> torch.Tensor:
    """The index along that dimension, shaped to broadcast with `x`."""
    return torch.arange(x.shape[dim], device=x.device).reshape(
        -1, *[1] * (x.ndim - 1 - dim % x.ndim)
    )
