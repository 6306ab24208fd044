"""Whole layers that PyTorch runs as one op."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tercet._torch.rewrites.table import aten, rewrite

# How a fused attention's mask is laid out, where that is not as its scores are.
PADDING_OF_KEYS = 1
SUM = 0


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Any element of the mask but 0 hides its key."""
    q, k, v = (
        functional.linear(x, weight, bias).unflatten(-1, (num_head, -1)).transpose(1, 2)
        for x, weight, bias in zip(
            (query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True
        )
    )
    scores = q / math.sqrt(embed_dim // num_head) @ k.mT
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == PADDING_OF_KEYS and mask.ndim == 2 else mask
        scores = scores.masked_fill(hidden.bool(), -math.inf)
    shares = scores.softmax(-1)
    result = functional.linear((shares @ v).transpose(1, 2).flatten(2), proj_weight, proj_bias)
    if not need_weights:
        return result, query.new_empty(0)
    return result, shares.mean(1) if average_attn_weights else shares


rewrite(aten._native_multi_head_attention.default)(attend)


@rewrite(aten._transformer_encoder_layer_fwd.default)
def encode(
    x: Tensor,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    ffn_weight_1: Tensor,
    ffn_bias_1: Tensor,
    ffn_weight_2: Tensor,
    ffn_bias_2: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def mix_tokens(y: Tensor) -> Tensor:
        weights = qkv_weight, qkv_bias, proj_weight, proj_bias
        return attend(y, y, y, embed_dim, num_heads, *weights, mask, False, mask_type=mask_type)[0]

    def feed_forward(y: Tensor) -> Tensor:
        y = functional.linear(y, ffn_weight_1, ffn_bias_1)
        return functional.linear(
            functional.gelu(y) if use_gelu else y.relu(), ffn_weight_2, ffn_bias_2
        )

    for block, weight, bias in (
        (mix_tokens, norm_weight_1, norm_bias_1),
        (feed_forward, norm_weight_2, norm_bias_2),
    ):
        if norm_first:
            x = x + block(functional.layer_norm(x, [embed_dim], weight, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), [embed_dim], weight, bias, eps)
    return x


@rewrite(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def embed_bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = SUM,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Any, ...]:
    """Each row is scattered into its bag. The other results are only for gradients."""
    count, places = offsets.shape[0] - include_last_offset, offsets.long()
    starts = places.new_zeros(indices.shape[0] + 1).scatter_add(0, places, torch.ones_like(places))
    # One more bag takes the rows that do not count.
    bags = torch.where(indices == padding_idx, count, starts.cumsum(0)[:-1] - 1)
    rows = functional.embedding(indices, weight).to(
        torch.promote_types(weight.dtype, torch.float32)
    )
    if per_sample_weights is not None:
        rows = rows * per_sample_weights[:, None]
    totals = rows.new_zeros(count + 1, rows.shape[1]).scatter_reduce(
        0,
        bags[:, None].expand(rows.shape),
        rows,
        ("sum", "mean", "amax")[mode],
        include_self=mode == SUM,
    )
    return totals[:count].to(weight.dtype), *(places.new_empty(0) for _ in range(3))
