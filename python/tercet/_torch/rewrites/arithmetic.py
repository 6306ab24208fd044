"""Elementwise ops, reductions and products."""

import math
from typing import Any

import torch
from torch import Tensor

from tercet._torch.rewrites.table import REWRITES, aten, prims, rewrite

INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def to_bits(x: Tensor) -> Tensor:
    return x.view(INTEGERS[x.itemsize])


@rewrite(aten.signbit.default, prims.signbit.default)
def signbit(x: Tensor) -> Tensor:
    return (to_bits(x) if x.is_floating_point() else x.long()) < 0


@rewrite(aten.nextafter.default)
def nextafter(x: Tensor, y: Tensor) -> Tensor:
    x, y = (each.to(torch.result_type(x, y)) for each in torch.broadcast_tensors(x, y))
    bits = torch.where((x < y) == (x > 0), to_bits(x) + 1, to_bits(x) - 1)
    least = torch.ones_like(bits).view(x.dtype).copysign(y)
    moved = torch.where(x == y, y, torch.where(x == 0, least, bits.view(x.dtype)))
    return torch.where(x.isnan() | y.isnan(), math.nan, moved)


@rewrite(aten.frexp.Tensor)
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    if x.dtype == torch.float64:
        return NotImplemented
    # No number of a narrower type is subnormal in f64.
    bits, is_plain = to_bits(x.double().abs()), x.isfinite() & (x != 0)
    exponent = torch.where(is_plain, bits // 2**52 - 1022, 0)
    mantissa = (bits - exponent * 2**52).view(torch.float64)
    return mantissa.to(x.dtype).copysign(x), exponent.int()


REWRITES[aten.fmax.default] = lambda x, y: torch.where((x >= y) | y.isnan(), x, y)
REWRITES[aten.fmin.default] = lambda x, y: torch.where((x <= y) | y.isnan(), x, y)


@rewrite(aten.copysign.Tensor, aten.copysign.Scalar)
def copysign(x: Tensor, y: Any) -> Tensor:
    dtype = torch.result_type(x, y)
    size = x.to(dtype if dtype.is_floating_point else torch.get_default_dtype()).abs()
    return torch.where(signbit(y if isinstance(y, Tensor) else size.new_full((), y)), -size, size)


def widen(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def narrow(result: Tensor, x: Tensor) -> Tensor:
    return result.to(x.dtype) if x.is_floating_point() else result


@rewrite(aten.log1p.default)
def log1p(x: Tensor) -> Tensor:
    """The exporter's loses a small `x`. Here the rounding of the sum cancels, as Kahan showed."""
    total = (wide := widen(x)) + 1
    return narrow(
        torch.where((total == 1) | (total == math.inf), wide, total.log() * (wide / (total - 1))), x
    )


@rewrite(aten.expm1.default)
def expm1(x: Tensor) -> Tensor:
    """Likewise. Near 0 it is `2 t / (1 - t)`, for `t = tanh(x / 2)`."""
    half = ((wide := widen(x)) / 2).tanh()
    return narrow(torch.where(wide.abs() < 1, 2 * half / (1 - half), wide.exp() - 1), x)


@rewrite(aten.hypot.default)
def hypot(x: Tensor, y: Tensor) -> Tensor:
    large, small = torch.maximum(x.abs(), y.abs()), torch.minimum(x.abs(), y.abs())
    length = torch.where(large == 0, large, large * (1 + (small / large) ** 2).sqrt())
    return torch.where(x.isinf() | y.isinf(), math.inf, length)


@rewrite(aten.empty_permuted.default)
def empty_permuted(size: list[int], order: list[int], **options: Any) -> Tensor:
    return torch.zeros(size, **options)


def name_every_dimension(op: Any) -> None:
    """No dimensions at all mean every one."""

    @rewrite(op)
    def reduce(x: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor:
        if x.ndim == 0:
            return x.clone()
        return NotImplemented if dim else op(x, list(range(x.ndim)), keepdim)


name_every_dimension(aten.amax.default)
name_every_dimension(aten.amin.default)


@rewrite(aten.prod.dim_int)
def multiply_along(x: Tensor, dim: int, keepdim: bool = False, **options: Any) -> Tensor:
    return NotImplemented if x.ndim else x.prod(**options)


@rewrite(aten.linalg_vector_norm.default)
def measure_length(
    x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    sizes, dim = (x.to(dtype) if dtype else x).abs(), dim or list(range(x.ndim))
    wide = sizes.to(torch.promote_types(sizes.dtype, torch.float32))
    if math.isinf(ord):
        return sizes.amax(dim, keepdim) if ord > 0 else sizes.amin(dim, keepdim)
    total = (wide**ord if ord else wide != 0).sum(dim, keepdim, dtype=wide.dtype)
    return (total.sqrt() if ord == 2 else total ** (1 / ord) if ord else total).to(sizes.dtype)


@rewrite(aten.divide.Tensor, aten.true_divide.Tensor)
def divide(x: Tensor, y: Any) -> Tensor:
    """The exporter promotes types only for this spelling."""
    return x.div(y)


@rewrite(aten._conj_physical.default)
def conjugate(x: Tensor) -> Tensor:
    return torch.complex(x.real, -x.imag) if x.is_complex() else x.clone()


@rewrite(aten._cdist_forward.default)
def measure_distances(x: Tensor, y: Tensor, p: float, mode: int | None = None) -> Tensor:
    sizes = (x[..., :, None, :] - y[..., None, :, :]).abs()
    if p == math.inf and x.shape[-1]:
        return sizes.amax(-1)
    return (sizes != 0).to(x.dtype).sum(-1) if p in (0, math.inf) else (sizes**p).sum(-1) ** (1 / p)


@rewrite(aten._pdist_forward.default)
def measure_pairs(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(x), len(x), 1)
    return measure_distances(x, x, p)[first, second]


@rewrite(aten._weight_int8pack_mm.default)
def multiply_by_bytes(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    return (aten.linear(x.float(), weight.float()) * scales).to(x.dtype)


@rewrite(aten.scaled_dot_product_attention.default)
def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """In the form that the compiler raises to attention. A query that sees no key gives zeros."""
    if dropout_p:
        raise ValueError(
            "its dropout draws from PyTorch's generator, which a compiled model cannot"
        )
    dtype, wide = q.dtype, torch.promote_types(q.dtype, torch.float32)
    if enable_gqa:
        k, v = (each.repeat_interleave(q.shape[-3] // each.shape[-3], -3) for each in (k, v))
    scores = aten.matmul(q.to(wide), k.to(wide).transpose(-1, -2)) * (
        q.shape[-1] ** -0.5 if scale is None else scale
    )
    if is_causal:
        attn_mask = torch.arange(q.shape[-2], device=q.device)[:, None] >= torch.arange(
            k.shape[-2], device=q.device
        )
    if attn_mask is None:
        return aten.matmul(scores.softmax(-1), v.to(wide)).to(dtype)
    is_flags = attn_mask.dtype == torch.bool
    scores = torch.where(attn_mask, scores, -math.inf) if is_flags else scores + attn_mask
    result = aten.matmul(scores.softmax(-1), v.to(wide)).to(dtype)
    if is_causal:
        return result
    return torch.where(
        (attn_mask if is_flags else attn_mask != -math.inf).any(-1, keepdim=True), result, 0
    )
