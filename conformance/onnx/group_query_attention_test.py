"""ONNX Runtime's GroupQueryAttention."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, normal
from conformance.onnx.vendor_nodes import attend, build, check, merge, rms, rotate, split


def test_first_prompt_counts_on_from_its_first_position(tmp_path):
    (q, k, v), tables = normal(3, 2, 3, 16), normal(2, 9, 8)
    lengths = [np.array([2, 2], np.int32), np.array(3, np.int32)]
    inputs = [q, k, v, None, None, *lengths, *tables, np.array([[4, 0, 0], [1, 7, 2]])]
    q, k = (rotate(x[:, None], np.array([[4, 5, 6]]), *tables, False) for x in (q, k))
    y = attend(q, k, v[:, None], lambda scores: np.where(np.tri(3), scores, -np.inf))
    options = {"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1}
    with pytest.raises(Refused, match="local_window_size of 0"):
        build(tmp_path, "GroupQueryAttention", inputs, local_window_size=0, **options)
    check(tmp_path, "GroupQueryAttention", inputs, [y, k], ("y", "k"), **options)


@pytest.mark.parametrize(
    ("is_packed", "options"),
    [
        (False, {}),
        (True, {"do_rotary": 1, "softcap": 2.0}),
        (False, {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3}),
    ],
)
def test_group_query_attention(tmp_path, is_packed, options):
    """A prompt, a step of sequences of unequal lengths, and a step in a cache that has room."""
    tables, call = normal(2, 12, 8), None
    for tokens, capacity, starts in (5, 0, [0, 0]), (1, 5, [5, 3]), (1, 9, [6, 6]), (3, 4, [4]):
        batch, total = len(starts), max(starts) + tokens
        x, past = normal(batch, tokens, 128), normal(2, batch, 2, capacity, 16)
        positions = np.array(starts)[:, None] + np.arange(tokens)
        q, k, v = np.split(split(x, 8), [4, 6], 1)
        inputs = [x, None, None] if is_packed else [merge(each) for each in (q, k, v)]
        inputs += [*past, positions[:, -1].astype(np.int32), np.array(total, np.int32)]
        if "do_rotary" in options:
            inputs += list(tables)
            q, k = (
                rotate(each, positions, *tables, "rotary_interleaved" in options) for each in (q, k)
            )
        present = np.pad(past, [(0, 0)] * 3 + [(0, max(total - capacity, 0)), (0, 0)])
        for row, start in enumerate(starts):
            present[:, row, :, start : start + tokens] = k[row], v[row]
        ages = positions[:, None, :, None] - np.arange(present.shape[3])
        seen = (ages >= 0) & (ages < options.get("local_window_size", np.inf))

        def change(scores, seen=seen):
            capped = 2 * np.tanh(scores / 2) if "softcap" in options else scores
            return np.where(seen, capped, -np.inf)

        call = call or build(
            *(tmp_path, "GroupQueryAttention", inputs, ("y", "k", "v")),
            dynamic={(1, 0), (3, 0), (3, 1), (4, 0), (4, 2)},
            **{"num_heads": 4, "kv_num_heads": 2} | options,
        )
        y, *caches = call(inputs)
        assert_outputs([y], [attend(q, *present, change).astype(np.float32)])
        written = (ages[:, :, -1:] >= 0).swapaxes(2, 3)
        assert_outputs([cache * written for cache in caches], present * written)
    inputs[5] = inputs[5] + 1
    with pytest.raises(Refused, match="a length of 8, but total_sequence_length is 7"):
        call(inputs)


def build_step(directory, batch, capacity, tokens=1, more=(), **options):
    """Gives GroupQueryAttention with one head, and its inputs up to the lengths."""
    inputs = [*normal(3, batch, tokens, 16), *normal(2, batch, 1, capacity, 16)]
    example = [*inputs, np.zeros(batch, np.int32), np.array(0, np.int32), *more]
    options |= {"num_heads": 1, "kv_num_heads": 1, "dynamic": {(3, 1)}}
    call = build(directory, "GroupQueryAttention", example, "ykv", **options)

    def step(inputs, lengths, total):
        return call([*inputs, np.int32(lengths) - 1, np.array(total, np.int32), *more])

    return step, inputs


@pytest.mark.parametrize("window", [-1, 2])
def test_places_that_no_token_sees_are_never_read(tmp_path, window):
    step, inputs = build_step(tmp_path, 2, 8, local_window_size=window)
    for lengths in [3, 6], [6, 6]:
        q, k, v, keys, values = (x.copy() for x in inputs)
        expected = []
        for row, length in enumerate(lengths):
            first = 0 if window < 0 else length - window
            seen = [
                np.concatenate([cache[row, 0, first : length - 1], new[row]])[None, None]
                for cache, new in ((keys, k), (values, v))
            ]
            expected.append(attend(q[None, row : row + 1], *seen, lambda scores: scores)[0])
            for cache in keys, values:
                cache[row, :, :first] = cache[row, :, length - 1 :] = np.nan
        y, *_ = step([q, k, v, keys, values], lengths, 6)
        assert_outputs([y], [np.float32(expected)])


def test_padding_of_a_prompt_is_never_read(tmp_path):
    step, inputs = build_step(tmp_path, 2, 0, tokens=4)
    q, k, v = (x[:, None] for x in inputs[:3])
    expected = attend(q, k, v, lambda scores: np.where(np.tri(4), scores, -np.inf))
    k[0, :, 2:] = v[0, :, 2:] = np.nan
    y, *_ = step(inputs, [2, 4], 4)
    assert_outputs([y[0, :2], y[1]], [np.float32(expected[0, :2]), np.float32(expected[1])])


def test_tokens_that_the_past_lacks_are_not_invented(tmp_path):
    step, inputs = build_step(tmp_path, 1, 8)
    with pytest.raises(Refused, match=r"GroupQueryAttention.: .* 20 tokens came before, .* only 8"):
        step(inputs, [21], 21)


@pytest.mark.parametrize("capacity", [3, 5])
def test_sliding_cache(tmp_path, capacity):
    """Steps of any length give what attention over the whole sequence gives."""
    step, _ = build_step(tmp_path, 1, capacity, local_window_size=3, sliding_window_cache=1)
    parts, caches = normal(3, 1, 13, 16), np.full((2, 1, 1, capacity, 16), np.nan, np.float32)
    is_seen = np.tri(13) - np.tri(13, k=-3)
    expected = attend(*parts[:, :, None], lambda scores: np.where(is_seen, scores, -np.inf))
    for start, end in (0, 2), (2, 3), (3, 10), (10, 11), (11, 13):
        y, *caches = step([*parts[:, :, start:end], *caches], [end], end)
        assert_outputs([y], [np.float32(expected[:, start:end])])


def test_norms_of_queries_and_keys(tmp_path):
    gains = normal(2, 16)
    options = {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 2.0, "qk_output": 0, "causal": 0}
    step, inputs = build_step(tmp_path, 1, 0, 3, [None] * 7 + [*gains], **options)
    q, k, v = (x[:, None] for x in inputs[:3])
    q, k = rms(q, 0.5) * gains[0], rms(k, 2) * gains[1]
    assert_outputs(step(inputs, [3], 3), [np.float32(attend(q, k, v, lambda x: x)), k, v])


@pytest.mark.parametrize("stage", [1, 2])
@pytest.mark.parametrize("sinks", [None, np.float32([1.5, -0.5])], ids=["smooth", "sinks"])
def test_sinks_and_the_scores_as_an_output(tmp_path, sinks, stage):
    q, (k, v) = normal(1, 3, 32), normal(2, 1, 3, 16)
    inputs = [q, k, v, None, None, np.int32([2]), np.array(3, np.int32), *[None] * 4, sinks]
    scores = split(q, 2).astype(float) @ k[0].T / 4 * np.tri(3)
    odds = np.exp(scores) * np.tri(3)
    shares = odds / (
        odds.sum(3, keepdims=True) + (1 if sinks is None else np.exp(sinks)[:, None, None])
    )
    options = {"num_heads": 2, "kv_num_heads": 1, "smooth_softmax": 1, "qk_output": stage}
    expected = [merge(shares @ v[0]), scores if stage == 1 else shares]
    check(tmp_path, "GroupQueryAttention", inputs, expected, ("y", "", "", "qk"), **options)


@pytest.mark.parametrize(("bits", "kind"), [(8, "PER_TENSOR"), (4, "PER_CHANNEL")])
def test_quantized_cache(tmp_path, bits, kind):
    half, (q, *fresh) = 2 ** (bits - 1), normal(3, 1, 1, 16)
    scales = (1 + abs(normal(2, 16 if kind == "PER_CHANNEL" else 1))) / half
    past = np.random.default_rng(0).integers(-half, half, (2, 1, 1, 3, 16))
    new = np.rint(np.array(fresh)[:, None] / scales[:, None, None, None]).clip(-half, half - 1)
    present = np.concatenate([past, new.astype(int)], 3)

    def store(x):
        return np.int8(x) if bits == 8 else np.uint8(x[..., 0::2] + 8 | x[..., 1::2] + 8 << 4)

    inputs = [q, *fresh, *store(past), np.int32([3]), np.array(4, np.int32), *[None] * 5, *scales]
    options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    call = build(
        tmp_path, "GroupQueryAttention", inputs, "ykv", num_heads=1, kv_num_heads=1, **options
    )
    y = attend(q[:, None], *(present * scales[:, None, None, None]), lambda scores: scores)
    assert_outputs(call(inputs), [np.float32(y), *store(present)])


def test_chunks_with_padding_of_their_own(tmp_path):
    counts = np.int32([3, 1, 0])
    step, inputs = build_step(tmp_path, 3, 8, 3, [None] * 9 + [counts])
    q, k, v, keys, values = inputs
    k[1, 1:] = v[1, 1:] = k[2] = v[2] = np.nan
    y, *_ = step(inputs, lengths := [3, 5, 2], 8)
    for row, count in enumerate(counts[:2]):
        start = lengths[row] - count
        seen = [
            np.vstack([old[row, 0, :start], new[row, :count]])[None, None]
            for old, new in ((keys, k), (values, v))
        ]
        mask = np.where(np.tri(count, lengths[row], start), 0, -np.inf)
        expected = attend(q[None, None, row, :count], *seen, mask.__add__)
        assert_outputs([y[row, :count]], np.float32(expected))
    with pytest.raises(Refused, match="query_seqlens must be"):
        step(inputs, [2, 5, 2], 8)
