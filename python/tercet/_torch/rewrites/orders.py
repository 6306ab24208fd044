"""Ops that sort, search or scan."""

import math
from typing import Any

import torch
from torch import Tensor

from tercet._torch.rewrites.indexing import take_scalars
from tercet._torch.rewrites.table import REWRITES, aten, count_along, rewrite

Pair = tuple[Tensor, Tensor]


@rewrite(aten.sort.stable)
def sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    """Tercet's sort is always stable."""
    return aten.sort.default(x, dim, descending)


def pick_in_order(x: Tensor, dim: int, keepdim: bool, choose: Any) -> Pair:
    """`choose` is given the sorted values, and gives a place along `dim` for each row."""
    if x.ndim == 0:
        return x.clone(), torch.zeros_like(x, dtype=torch.int64)
    values, indices = aten.sort.default(x, dim)
    places = choose(values)
    values, indices = values.gather(dim, places), indices.gather(dim, places)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


@rewrite(aten.kthvalue.default)
def kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Pair:
    return pick_in_order(
        x,
        dim,
        keepdim,
        lambda values: torch.full_like(values.narrow(dim, 0, 1), k - 1, dtype=torch.int64),
    )


def find_median(x: Tensor, dim: int, keepdim: bool, skips_nan: bool) -> Pair:
    def choose(values: Tensor) -> Tensor:
        numbers = (values == values).sum(dim, keepdim=True)
        middle = (numbers - 1).clamp(min=0) // 2
        return middle if skips_nan else torch.where(numbers < values.shape[dim], numbers, middle)

    return pick_in_order(x, dim, keepdim, choose)


def add_median(op: Any, skips_nan: bool) -> None:
    REWRITES[op.dim] = lambda x, dim, keepdim=False: find_median(x, dim, keepdim, skips_nan)
    REWRITES[op.default] = lambda x: (
        find_median(x.flatten(), 0, False, skips_nan)[0] if x.numel() else x.new_full((), math.nan)
    )


add_median(aten.median, skips_nan=False)
add_median(aten.nanmedian, skips_nan=True)


@rewrite(aten.mode.default)
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Pair:
    """The last of the first run that is longest."""

    def choose(values: Tensor) -> Tensor:
        axis = dim % values.ndim
        counts = (values.unsqueeze(axis + 1) == values.unsqueeze(axis)).sum(axis + 1).clamp(min=1)
        first = counts.argmax(axis, keepdim=True)
        return first + counts.gather(axis, first) - 1

    return pick_in_order(x, dim, keepdim, choose)


@rewrite(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def searchsorted(
    ordered: Tensor,
    given: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """It counts, so the order does not matter."""
    x = given if isinstance(given, Tensor) else torch.full((), given, device=ordered.device)
    x, ordered = x[..., None], ordered[..., None, :] if ordered.ndim > 1 else ordered
    precedes = (ordered <= x if right or side == "right" else ordered < x) | (x != x)
    return precedes.sum(-1).to(torch.int32 if out_int32 else torch.int64)


@rewrite(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(x: Any, boundaries: Tensor, **options: Any) -> Tensor:
    return searchsorted(boundaries, x, **options)


def find_running_extreme(x: Tensor, dim: int, sign: int) -> Pair:
    """Doubles the reach of each element's best index. Of equals the last wins, and NaN always."""
    if x.ndim == 0:
        return x.clone(), torch.zeros_like(x, dtype=torch.int64)
    own = count_along(x, dim).expand(x.shape)
    best = own
    for step in range(max(int(x.shape[dim]) - 1, 0).bit_length()):
        earlier = best.gather(dim, (own - 2**step).clamp(min=0))
        old, new = x.gather(dim, earlier), x.gather(dim, best)
        best = torch.where((new != new) | (new >= old if sign > 0 else new <= old), best, earlier)
    return x.gather(dim, best), best


REWRITES[aten.cummax.default] = lambda x, dim: find_running_extreme(x, dim, 1)
REWRITES[aten.cummin.default] = lambda x, dim: find_running_extreme(x, dim, -1)


@rewrite(aten.logcumsumexp.default)
def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    for step in range(max(int(x.shape[dim]) - 1, 0).bit_length() if x.ndim else 0):
        behind = count_along(x, dim) - 2**step
        x = torch.where(
            behind < 0, x, x.logaddexp(x.index_select(dim, behind.flatten().clamp(min=0)))
        )
    return x.clone()


for each in (
    *(aten.cumprod.default, aten.gather.default, aten.index_reduce.default, aten.scatter.src),
    *(aten.scatter.value, aten.scatter_reduce.two, aten.sort.default, aten.topk.default),
):
    take_scalars(each)
