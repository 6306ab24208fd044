"""Attention, and the other fused parts of a transformer."""

import numpy as np
import onnx.parser

from fuzz.onnx.draw import Draw, Node, Shape, recipe


@recipe("Attention")
def attention(d: Draw) -> Node:
    batch, tokens, fresh = d.size(1, 2), d.size(1, 4), d.size(1, 5)
    groups, sharers, past = d.pick(1, 2), d.pick(1, 2), d.pick(0, 0, 3)
    heads, width, is_merged = groups * sharers, d.pick(4, 6), d.flip()
    shapes = [(heads, tokens, 4), (groups, fresh, 4), (groups, fresh, width)]
    parts = [(batch, n, h * w) if is_merged else (batch, h, n, w) for h, n, w in shapes]
    d.types |= {"T2": d.dtype, "U": d.pick(d.dtype, np.dtype(bool))}
    mask = d.values((*d.pick((), (batch, 1), (batch, heads)), tokens, past + fresh), d.types["U"])
    # Each row keeps its first key.
    mask[..., 0] = 1
    is_causal = d.pick(None, 0, 1)
    lengths = d.integers((batch,), 1, fresh + 1)
    has_lengths = d.flip() and not past
    return d.node(
        *parts,
        d.maybe(mask),
        *((batch, groups, past, w) if past else None for w in (4, width)),
        nonpad_kv_seqlen=lengths if has_lengths else None,
        is_causal=is_causal,
        q_num_heads=heads if is_merged else None,
        kv_num_heads=groups if is_merged else None,
        outputs=[True] * (3 if past else 1),
    )


@recipe("LinearAttention")
def linear_attention(d: Draw) -> Node:
    (batch, tokens), groups = d.sizes(2, 1, 3), d.pick(1, 2)
    heads, rule = groups * d.pick(1, 2), d.pick("linear", "gated", "delta", "gated_delta")
    d.types["S"] = d.dtype
    return d.node(
        (batch, tokens, heads * 4),
        d.uniform((batch, tokens, groups * 4), -0.5, 0.5),
        (batch, tokens, groups * 3),
        d.maybe((batch, groups, 4, 3)),
        d.uniform((batch, tokens, groups * d.pick(1, 4)), -1, 0) if "gated" in rule else None,
        d.uniform((batch, tokens, d.pick(1, groups)), 0, 1) if "delta" in rule else None,
        q_num_heads=heads,
        kv_num_heads=groups,
        update_rule=rule,
        outputs=(True, True),
    )


@recipe("RotaryEmbedding com.microsoft.RotaryEmbedding")
def rotate(d: Draw) -> Node:
    (batch, tokens), heads, turned = d.sizes(2, 1, 3), d.between(1, 3), d.maybe(4)
    is_merged = d.flip()
    table: Shape = (9, (turned or 8) // 2)
    positions: object = d.integers((batch, tokens), 0, 9)
    if d.flip():
        # ONNX's has an angle for each token instead, and ONNX Runtime's counts on from one start.
        positions, table = ([2], table) if d.schema.domain else (None, (batch, tokens, table[1]))
    return d.node(
        (batch, tokens, heads * 8) if is_merged else (batch, heads, tokens, 8),
        position_ids=positions,
        cos_cache=table,
        sin_cache=table,
        is_packed_batching=d.maybe(0),
        num_heads=heads if is_merged or turned else None,
        rotary_embedding_dim=turned,
        scale=d.maybe(1.0),
    )


def score_bias(d: Draw, batch: int, heads: int, tokens: int, keys: int) -> Shape | None:
    return d.maybe((d.pick(1, batch), d.pick(1, heads), tokens, keys))


def padding(d: Draw, batch: int, tokens: int, keys: int) -> np.ndarray | None:
    """It keeps the first key, as the scores of a row with none would be rounded away."""
    mask = d.integers((batch, tokens, keys), 0, 2) | (np.arange(keys) == 0)
    return d.pick(None, d.integers((batch,), 1, keys + 1), mask[:, 0], mask)


@recipe("com.microsoft.Attention")
def projected_attention(d: Draw) -> Node:
    (batch, tokens), heads, past = d.sizes(2, 1, 3), d.pick(1, 3), d.pick(0, 2)
    widths = [heads * 4, heads * 4, heads * d.pick(4, 4 if past else 6)]
    return d.node(
        (batch, tokens, 5),
        d.uniform((5, sum(widths)), -0.5, 0.5),
        (sum(widths),),
        padding(d, batch, tokens, past + tokens),
        (2, batch, heads, past, 4) if past else None,
        None if past else score_bias(d, batch, heads, tokens, tokens),
        do_rotary=d.maybe(0),
        mask_filter_value=d.maybe(-3.0),
        num_heads=heads,
        past_present_share_buffer=d.maybe(0),
        qkv_hidden_sizes=widths if widths[0] != widths[2] else None,
        rotary_embedding_dim=d.maybe(0),
        unidirectional=d.pick(None, 0, 1),
        outputs=(True, past > 0),
    )


@recipe("com.microsoft.MultiHeadAttention")
def multi_head_attention(d: Draw) -> Node:
    (batch, tokens), heads, past = d.sizes(2, 1, 3), d.pick(1, 3), d.pick(0, 0, 2)
    is_causal, widths = d.pick(None, 0, 1), (4, d.pick(4, 4, 6))
    keys, is_projected = tokens if is_causal else d.pick(tokens, 5), not past and d.flip()
    return d.node(
        (batch, tokens, heads * 4),
        *((batch, heads, keys, n) if is_projected else (batch, keys, heads * n) for n in widths),
        d.maybe((heads * (4 + sum(widths)),)),
        padding(d, batch, tokens, past + keys),
        score_bias(d, batch, heads, tokens, past + keys),
        *((batch, heads, past, n) if past else None for n in widths),
        mask_filter_value=d.maybe(-3.0),
        num_heads=heads,
        unidirectional=is_causal,
        outputs=[True] * (3 if past else 1),
    )


def count_resident(lengths: np.ndarray, capacity: int, window: int) -> np.ndarray:
    """How many tokens a sliding cache holds, once it has seen so many."""
    gap = capacity - window + 1
    return lengths - gap * -(-np.maximum(lengths - capacity, 0) // gap)


@recipe("com.microsoft.GroupQueryAttention")
def grouped_attention(d: Draw) -> Node:
    groups, width, rotates = d.pick(1, 2), d.pick(16, 32), d.pick(0, 1)
    heads, tokens, past = groups * d.pick(1, 3), d.pick(1, d.size(2, 5)), d.pick(0, d.size(1, 7))
    batch, total = 1 if past and tokens > 1 else d.size(1, 2), past + tokens
    lengths = total - np.arange(batch) * d.between(0, total - 1)
    is_causal = d.between(0, 4) > 0
    window = d.pick(None, None, 1, 3) if is_causal else None
    slides = bool(window) and d.flip()
    before, after, capacity = lengths - tokens if past else lengths * 0, lengths, past
    is_padded = bool(d.pick(0, 0, 1) and is_causal and past and not slides)
    counts = np.minimum(lengths, d.integers((batch,), 0, tokens + 1) if is_padded else tokens)
    if is_padded:
        before, capacity = lengths - counts, total + tokens
    if window and slides:
        capacity = window + d.between(0, 2)
        before, after = (count_resident(n, capacity, window) for n in (before, after))
    # A rope's last bit could round an element to another integer.
    bits = d.pick(None, None, 4, 8) if not rotates and d.dtype == np.float32 else None
    d.types["T_CACHE"] = np.dtype({4: np.uint8, 8: np.int8}[bits]) if bits else d.dtype
    kind = d.pick("PER_TENSOR", "PER_CHANNEL") if bits else None
    scale_shape = (1,) if kind == "PER_TENSOR" else (1, groups, 1, width)
    scales = [2.0 ** d.integers(scale_shape, -5, -1) if bits else None for _ in "kv"]
    stage = d.pick(None, None, 1, 2) if not slides and not bits and not is_padded else None
    # What a sequence has not reached may hold anything.
    unfilled = (np.arange(capacity) >= before[:, None])[:, None, :, None]
    caches = np.where(unfilled, np.nan, d.values((2, batch, groups, capacity, width)))
    if bits:
        caches = d.integers((2, batch, groups, capacity, width * bits // 8), 0, 256)
    parts = [d.values((batch, tokens, n * width)) for n in (heads, groups, groups)]
    table = (20, d.pick(width // 2, 8)) if rotates else None
    node = d.node(
        *(parts if d.flip() else [np.concatenate(parts, 2), None, None]),
        *caches,
        lengths - 1,
        total,
        table,
        table,
        d.maybe(d.integers((batch, tokens), 0, 7)),
        None if slides else score_bias(d, batch, heads, tokens, total),
        d.pick(None, None, (heads,)),
        *scales,
        query_seqlens=counts if is_padded else None,
        k_quant_type=kind,
        v_quant_type=kind,
        kv_cache_bit_width=bits,
        qk_output=stage,
        smooth_softmax=d.pick(None, 0, 1),
        causal=d.maybe(1) if is_causal else 0,
        do_rotary=rotates,
        kv_num_heads=groups,
        local_window_size=window,
        num_heads=heads,
        sliding_window_cache=1 if slides else d.maybe(0),
        outputs=[True] * (4 if stage else 3),
    )
    filled = (np.arange(capacity if slides else max(capacity, total)) < after[:, None])[
        :, None, :, None
    ]
    is_token = (np.arange(tokens) < counts[:, None])[..., None]
    node.specified = {0: is_token, 1: filled, 2: filled, 3: is_token[:, None]}
    return node


@recipe("com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization")
def skip_normalization(d: Draw) -> Node:
    shape = (*d.sizes(2), 8)
    return d.node(
        shape,
        d.pick(shape, (1, *shape[1:]), shape[1:]),
        (8,),
        beta=d.maybe((8,)),
        bias=d.maybe((8,)),
        outputs=(True, False, False, d.flip()),
    )


@recipe("com.microsoft.EmbedLayerNormalization")
def embed(d: Draw) -> Node:
    shape, has_segments = d.sizes(2, 1, 4), d.flip()
    words, segments, mask, positions = (d.integers(shape, 0, n) for n in (9, 2, 2, 5))
    return d.node(
        words,
        segments if has_segments else None,
        (9, 8),
        (5, 8),
        (2, 8) if has_segments else None,
        (8,),
        (8,),
        d.maybe(mask),
        d.pick(None, positions, positions[:1]),
        outputs=(True, True, d.flip()),
    )


@recipe("ai.onnx.preview.FlexAttention")
def flex_attention(d: Draw) -> Node:
    (batch, tokens, keys), groups, sharers = d.sizes(3, 1, 4), d.pick(1, 2), d.pick(1, 3)
    real = "double" if d.dtype == np.float64 else "float"

    def modify(operator: str) -> onnx.GraphProto | None:
        shape = f"{real}[?, ?, ?, ?]"
        return d.maybe(
            onnx.parser.parse_graph(
                f"g ({shape} given) => ({shape} changed) {{ changed = {operator}(given) }}"
            )
        )

    return d.node(
        (batch, groups * sharers, tokens, 4),
        (batch, groups, keys, 4),
        (batch, groups, keys, d.pick(4, 6)),
        prob_mod=modify("Sqrt"),
        score_mod=modify("Tanh"),
    )
