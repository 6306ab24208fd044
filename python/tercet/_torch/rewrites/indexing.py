"""Scatters, and ops along a dimension of a scalar."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from tercet._torch.rewrites.table import REWRITES, aten, count_along, rewrite


def take_scalars(op: Any) -> None:
    """PyTorch treats a scalar as a vector of one element, and ONNX does not."""
    otherwise = REWRITES.get(op, lambda *given, **named: NotImplemented)

    @rewrite(op)
    def apply(*given: Any, **named: Any) -> Any:
        if all(each.ndim for each in given if isinstance(each, Tensor)):
            return otherwise(*given, **named)
        results = op(*pytree.tree_map_only(Tensor, torch.atleast_1d, given), **named)
        model = given[2 if op == aten.gather.default else 0]
        return (
            results
            if model.ndim
            else pytree.tree_map_only(Tensor, lambda y: y.reshape(()), results)
        )


def put_at(x: Tensor, select: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """Writes where `select` would read."""
    places = select(torch.arange(x.numel(), device=x.device).reshape(x.shape))
    return x.flatten().scatter(0, places.flatten(), values.to(x.dtype).flatten()).reshape(x.shape)


@rewrite(aten.diagonal_scatter.default)
def diagonal_scatter(x: Tensor, values: Tensor, *where: int, **named: int) -> Tensor:
    return put_at(x, lambda places: places.diagonal(*where, **named), values)


def check_is_dense(x: Tensor) -> None:
    if not x.is_contiguous() or x.storage_offset():
        raise ValueError("as_strided of a view reads memory that a compiled model is not given")


@rewrite(aten.as_strided_scatter.default)
def as_strided_scatter(x: Tensor, values: Tensor, *where: Any, **named: Any) -> Tensor:
    check_is_dense(x)
    return put_at(x, lambda places: places.as_strided(*where, **named), values)


@rewrite(aten.as_strided.default)
def as_strided(
    x: Tensor, size: list[int], stride: list[int], storage_offset: int | None = None
) -> Tensor:
    """Strides count in memory, so the tensor is first put in that order."""
    order = sorted(range(x.ndim), key=lambda dim: -x.stride(dim))
    check_is_dense(x := x.permute(order))
    places = torch.full((), storage_offset or 0, device=x.device)
    for count, step in zip(size, stride, strict=True):
        places = places[..., None] + torch.arange(count, device=x.device) * step
    return x.flatten()[places.flatten()].reshape(size)


@rewrite(aten.put.default)
def put(x: Tensor, index: Tensor, values: Tensor, accumulate: bool = False) -> Tensor:
    return x.flatten().index_put([index.flatten()], values.flatten(), accumulate).reshape(x.shape)


@rewrite(aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str) -> Tensor:
    values = source if isinstance(source, Tensor) else x.new_full(index.shape, source)
    return x.scatter_reduce(dim, index, values, "sum" if reduce == "add" else "prod")


def trim(values: Tensor, index: Tensor) -> Tensor:
    """PyTorch's updates may be larger than the indices."""
    return values[tuple(map(slice, index.shape))]


@rewrite(aten.scatter.src)
def scatter_values(x: Tensor, dim: int, index: Tensor, values: Tensor) -> Tensor:
    if index.numel() == 0:
        return x.clone()
    return (
        NotImplemented
        if values.shape == index.shape
        else x.scatter(dim, index, trim(values, index))
    )


REWRITES[aten.scatter_add.default] = lambda x, *given: x.scatter_reduce(*given, "sum")


@rewrite(aten.scatter_reduce.two)
def scatter_reduce(
    x: Tensor, dim: int, index: Tensor, values: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    if index.numel() == 0:
        return x.clone()
    if include_self and reduce != "mean" and values.shape == index.shape:
        return NotImplemented
    values = trim(values, index)
    if not include_self:
        # Any one of its updates does no harm to a maximum.
        x = x.scatter(
            dim,
            index,
            values if reduce in ("amax", "amin") else torch.full_like(values, reduce == "prod"),
        )
    if reduce != "mean":
        return x.scatter_reduce(dim, index, values, reduce)
    counts = torch.full_like(x, include_self).scatter_add(dim, index, torch.ones_like(values))
    rounding = None if x.is_floating_point() else "floor"
    return x.scatter_add(dim, index, values).div(counts.clamp(min=1), rounding_mode=rounding)


@rewrite(aten.index_reduce.default)
def index_reduce(
    x: Tensor, dim: int, index: Tensor, values: Tensor, *how: Any, **named: Any
) -> Tensor:
    places = index.long()[count_along(values, dim)].expand(values.shape)
    return x.scatter_reduce(dim, places, values, *how, **named)


@rewrite(aten.squeeze.dims)
def squeeze(x: Tensor, dims: list[int]) -> Tensor:
    chosen = {dim % max(x.ndim, 1) for dim in dims}
    return x.reshape([size for i, size in enumerate(x.shape) if i not in chosen or size != 1])


@rewrite(aten.resize.default)
def resize(x: Tensor, size: list[int], **options: Any) -> Tensor:
    count = math.prod(size)
    return torch.cat([x.flatten(), x.new_zeros(max(count - x.numel(), 0))])[:count].reshape(size)


@rewrite(aten.constant_pad_nd.default)
def pad(x: Tensor, widths: list[int], value: complex = 0) -> Tensor:
    if not x.is_complex() or value:
        return NotImplemented
    return torch.view_as_complex(aten.constant_pad_nd(torch.view_as_real(x), [0, 0, *widths]))


@rewrite(aten.nonzero_static.default)
def nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    flags = x.flatten() != 0
    slots = torch.where(flags, flags.cumsum(0) - 1, size).clamp(max=size)
    places = slots.new_full([size + 1], -1).scatter(0, slots, count_along(flags, 0))[:size, None]
    columns = [
        places // max(math.prod(x.shape[i + 1 :]), 1) % max(n, 1) for i, n in enumerate(x.shape)
    ]
    return torch.where(places < 0, fill_value, torch.cat([places[:, :0], *columns], 1))
