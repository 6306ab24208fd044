"""Pools and filters, one axis at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tercet._torch.rewrites.table import REWRITES, aten, rewrite


def list_windows(x: Tensor, axis: int, count: int) -> tuple[Tensor, Tensor]:
    """Of an adaptive pool, as [window, tap]: an index, and whether it is the window's own."""
    size, which = x.shape[axis], torch.arange(count, device=x.device)[:, None]
    taps = size // count if size % count == 0 else size // count + 2
    places, end = (
        which * size // count + torch.arange(taps, device=x.device),
        ((which + 1) * size + count - 1) // count,
    )
    return places.minimum(end - 1), places < end


@rewrite(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def average_adaptively(x: Tensor, counts: list[int]) -> Tensor:
    dtype, x = x.dtype, x.to(torch.promote_types(x.dtype, torch.float32))
    for axis, count in enumerate(counts, -len(counts)):
        places, is_own = list_windows(x, axis, count)
        x = (
            torch.where(is_own, x.movedim(axis, -1)[..., places], 0).sum(-1) / is_own.sum(-1)
        ).movedim(-1, axis)
    return x.to(dtype)


@rewrite(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def maximize_adaptively(x: Tensor, counts: list[int]) -> tuple[Tensor, Tensor]:
    image = x.shape[-len(counts) :]
    indices = torch.arange(math.prod(image), device=x.device).reshape(image).expand(x.shape)
    for axis in range(-1, -len(counts) - 1, -1):
        places, _ = list_windows(x, axis, counts[axis])
        x, best = x.movedim(axis, -1)[..., places].max(-1)
        indices = indices.movedim(axis, -1)[..., places].gather(-1, best[..., None])[..., 0]
        x, indices = x.movedim(-1, axis), indices.movedim(-1, axis)
    return x, indices


def average(
    op: Any,
    rank: int,
    x: Tensor,
    kernel: list[int],
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The exporter ignores the divisor."""
    if divisor_override is None:
        return NotImplemented
    kernel, stride, padding = (
        ([each] if isinstance(each, int) else list(each)) * rank
        for each in (kernel, stride or kernel, padding)
    )
    counts = op(x, kernel[:rank], stride[:rank], padding[:rank], ceil_mode).shape[-rank:]
    ends = [end for i in reversed(range(rank)) for end in (padding[i], padding[i] + stride[i])]
    means = op(functional.pad(x, ends), kernel[:rank], stride[:rank])[(..., *map(slice, counts))]
    return means * (math.prod(kernel[:rank]) / divisor_override)


REWRITES[aten.avg_pool2d.default] = partial(average, aten.avg_pool2d.default, 2)
REWRITES[aten.avg_pool3d.default] = partial(average, aten.avg_pool3d.default, 3)


def weigh_linearly(distance: Tensor) -> Tensor:
    return (1 - distance).clamp(min=0)


def weigh_cubically(d: Tensor) -> Tensor:
    """Keys's kernel, with a = -1/2."""
    return torch.where(
        d < 1, (1.5 * d - 2.5) * d * d + 1, torch.where(d < 2, -0.5 * (d - 1) * (d - 2) ** 2, 0)
    )


def filter_smoothly(
    weigh: Callable[[Tensor], Tensor],
    reach: int,
    x: Tensor,
    sizes: list[int],
    align_corners: bool,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Tensor:
    """With antialiasing, the filter is as much wider as the image shrinks."""
    if not x.is_floating_point():
        raise ValueError("antialiasing needs an image of floats")
    dtype, x = x.dtype, x.to(torch.promote_types(x.dtype, torch.float32))
    for axis, count, scale in (-1, sizes[1], scales_w), (-2, sizes[0], scales_h):
        size = int(x.shape[axis])
        if count == size:
            continue
        step = (size - 1) / (count - 1) if count > 1 else 0
        step = step if align_corners else 1 / scale if scale else size / count
        width = max(step, 1)
        centres = (torch.arange(count, device=x.device, dtype=x.dtype)[:, None] + 0.5) * step
        places = (centres - reach * width).floor().long() + torch.arange(
            2 * math.ceil(reach * width) + 2, device=x.device
        )
        weights = weigh((places + 0.5 - centres).abs() / width) * ((places >= 0) & (places < size))
        total = weights.sum(-1, keepdim=True)
        weights = weights / torch.where(total == 0, 1, total)
        taps = x.movedim(axis, -1)[..., places.clamp(0, size - 1)]
        x = torch.where(weights == 0, 0, taps * weights).sum(-1).movedim(-1, axis)
    return x.to(dtype).clone()


REWRITES[aten._upsample_bilinear2d_aa.default] = partial(filter_smoothly, weigh_linearly, 1)
REWRITES[aten._upsample_bicubic2d_aa.default] = partial(filter_smoothly, weigh_cubically, 2)
