"""ONNX Runtime's operators for transformers."""

import json
import math

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    compile_onnx,
    name_inputs,
    normal,
    parse_onnx,
    tercet,
)
from conformance.harness.tensor_files import write_tensor


def build(directory, name, inputs, outputs=("y",), dynamic=(), **attributes):
    """`inputs` has an example of each, or None. The axes in `dynamic` are so where rank allows."""
    names = [f"x{i}" * (value is not None) for i, value in enumerate(inputs)]
    domain = "" if name == "SimplifiedLayerNormalization" else "com.microsoft"
    present = {key: value for key, value in zip(names, inputs, strict=True) if key}
    weights = [key for key in present if key != "x1"] if name == "GatherBlockQuantized" else []
    graph = helper.make_graph(
        [helper.make_node(name, names, outputs, domain=domain, **attributes)],
        "g",
        [
            helper.make_tensor_value_info(
                key,
                helper.np_dtype_to_tensor_dtype(value.dtype),
                [
                    None if (value.ndim, axis) in dynamic else n
                    for axis, n in enumerate(value.shape)
                ],
            )
            for key, value in present.items()
            if key not in weights
        ],
        [helper.make_empty_tensor_value_info(key) for key in outputs if key],
        [numpy_helper.from_array(present[key], key) for key in weights],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    program = compile_onnx(directory, helper.make_model(graph, opset_imports=opsets, ir_version=10))
    return lambda values: program(
        *(value for key, value in zip(names, values, strict=True) if key and key not in weights)
    )


def check(directory, name, inputs, expected, outputs=("y",), **attributes):
    results = build(directory, name, inputs, outputs, **attributes)(inputs)
    assert_outputs(results, [value.astype(np.float32) for value in expected])


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5))


def fast_gelu(x):
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


@pytest.mark.parametrize(
    ("name", "count", "formula"),
    [
        ("Gelu", 1, gelu),
        ("BiasGelu", 2, gelu),
        ("FastGelu", 1, fast_gelu),
        ("FastGelu", 2, fast_gelu),
        ("QuickGelu", 1, lambda x: x / (1 + np.exp(-1.702 * x))),
    ],
)
def test_gelu_family(tmp_path, name, count, formula):
    inputs = [normal(2, 3, 7), normal(7)][:count]
    check(tmp_path, name, inputs, [formula(sum(inputs))])


def rms(x, epsilon):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)


def test_layer_norms(tmp_path):
    x, skip, (gain, shift, bias) = normal(2, 3, 8), normal(1, 3, 8), normal(3, 8)
    total, outputs = x + skip + bias, ("y", "", "", "sum")
    y = rms(total - total.mean(-1, keepdims=True), 1e-12) * gain + shift
    check(tmp_path, "SkipLayerNormalization", [x, skip, gain, shift, bias], [y, total], outputs)
    expected = [rms(total, 0.5) * gain, total]
    name = "SkipSimplifiedLayerNormalization"
    check(tmp_path, name, [x, skip, gain, bias], expected, outputs, epsilon=0.5)
    check(tmp_path, "SimplifiedLayerNormalization", [x, gain], [rms(x, 1e-5) * gain])


@pytest.mark.parametrize("has_mask", [False, True])
def test_embed_layer_norm(tmp_path, has_mask):
    ids, mask = np.array([[[4, 0, 2], [1, 1, 3]], [[1, 1, 0], [1, 0, 0]]], np.int32)
    (words, places, segments), (gain, shift) = normal(3, 5, 8), normal(2, 8)
    inputs = [ids, mask, words, places, segments, gain, shift] + [mask] * has_mask
    total = words[ids] + places[:3] + segments[mask]
    y = rms(total - total.mean(-1, keepdims=True), 1e-12) * gain + shift
    call = build(tmp_path, "EmbedLayerNormalization", inputs, ("y", "lengths", "sum"))
    assert_outputs(call(inputs), [y, np.array([2, 1], np.int32) * has_mask, total])


def test_fused_matmul(tmp_path):
    a, b = normal(4, 2, 5), normal(2, 6, 5)
    y = a.swapaxes(0, 1) @ b.swapaxes(1, 2) / 2
    check(tmp_path, "FusedMatMul", [a, b], [y], alpha=0.5, transBatchA=1, transB=1)


def test_integer_matmuls_that_give_floats(tmp_path):
    levels = np.arange(48).reshape(3, 16) * 37 % 256
    levels[0, 1] = 255
    b, (scale, bias) = (normal(16, 6) * 30).astype(np.int8), normal(2, 6)
    x, zero = (levels.astype(np.float32) - 55) / 4, np.arange(6, dtype=np.int8)
    y = (x @ (b.astype(float) - zero)) * scale + bias
    check(tmp_path, "DynamicQuantizeMatMul", [x, b, scale, zero, bias], [y])
    inputs = [levels.astype(np.uint8), b, np.float32(0.25), scale, np.uint8(55), zero, bias]
    check(tmp_path, "MatMulIntegerToFloat", inputs, [y])


@pytest.mark.parametrize("opset", [11, 14])
def test_layer_norm_in_an_opset_from_before_it(tmp_path, opset):
    text = "g (float[2,8] x, float[8] gain) => (float[2,8] y) { y = LayerNormalization(x, gain) }"
    x, gain = normal(2, 8), normal(8)
    y = rms(x - x.mean(-1, keepdims=True), 1e-5) * gain
    assert_outputs(compile_onnx(tmp_path, parse_onnx(text, opset))(x, gain), [y])


def split(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def merge(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def rotate(x, positions, cosines, sines, is_interleaved):
    pairs = cosines.shape[1]
    first = np.arange(pairs) * (1 + is_interleaved)
    second = first + (1 if is_interleaved else pairs)
    turned = (x[..., first] + 1j * x[..., second]) * (cosines + 1j * sines)[positions][:, None]
    y = x.copy()
    y[..., first], y[..., second] = turned.real, turned.imag
    return y


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(tmp_path, interleaved):
    x, tables = normal(2, 3, 24), normal(2, 9, 4)
    positions = np.array([[8, 0, 3], [1, 2, 2]])
    y = merge(rotate(split(x, 2), positions, *tables, interleaved))
    options = {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 8}
    check(tmp_path, "RotaryEmbedding", [x, positions, *tables], [y], **options)
    y = rotate(split(x, 3), np.array([[5, 6, 7]] * 2), *tables, interleaved)
    inputs = [split(x, 3).copy(), np.array([5]), *tables]
    check(tmp_path, "RotaryEmbedding", inputs, [y], interleaved=interleaved)


def attend(q, k, v, change):
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    powers = np.exp(change(q.astype(float) @ k.swapaxes(2, 3) / q.shape[3] ** 0.5))
    return merge(powers / powers.sum(-1, keepdims=True) @ v)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_multi_head_attention(tmp_path, rank):
    (q, k, v), bias, more = normal(3, 2, 3, 8), normal(24), normal(1, 2, 3, 7)
    past = normal(2, 2, 2, 4, 4)
    lengths = np.array([7, 5], np.int32)
    kept = np.broadcast_to(np.arange(7) < lengths[:, None, None], (2, 3, 7))
    mask = [lengths, kept[:, 0], kept][rank - 1].astype(np.int32)
    heads = [split(x + own, 2) for x, own in zip((q, k, v), np.split(bias, 3), strict=True)]
    present = np.concatenate([past, heads[1:]], 3)
    seen = kept[:, None] & np.tri(3, 7, 4, bool)
    y = attend(heads[0], *present, lambda scores: np.where(seen, scores + more, -np.inf))
    inputs, outputs = [q, k, v, bias, mask, more, *past], ("y", "k", "v")
    options = {"num_heads": 2, "unidirectional": 1}
    check(tmp_path, "MultiHeadAttention", inputs, [y, *present], outputs, **options)


def test_cross_attention_to_keys_that_were_projected_before(tmp_path):
    q, (k, v) = normal(2, 3, 8), normal(2, 2, 2, 5, 4)
    y = attend(split(q, 2), k, v, lambda scores: scores * 2 * 0.3)
    check(tmp_path, "MultiHeadAttention", [q, k, v], [y], num_heads=2, scale=0.3)


def test_unidirectional_attention_with_more_keys_than_queries(tmp_path):
    q, (k, v) = normal(2, 3, 8), normal(2, 2, 5, 8)
    options = {"dynamic": {(3, 1)}, "num_heads": 2, "unidirectional": 1}
    call = build(tmp_path, "MultiHeadAttention", [q, k, v], **options)
    y = attend(*(split(x, 2) for x in (q[:, :1], k, v)), lambda scores: scores)
    assert_outputs(call([q[:, :1], k, v]), [y.astype(np.float32)])
    with pytest.raises(Refused, match="3 queries but 5 new keys"):
        call([q, k, v])


def test_attention_with_its_projection(tmp_path):
    x, weights, bias, past = normal(2, 3, 5), normal(5, 24), normal(24), normal(2, 2, 2, 4, 4)
    q, *fresh = np.split(split(x @ weights + bias, 6), 3, 1)
    present, lengths = np.concatenate([past, fresh], 3), np.array([7, 5], np.int32)
    seen = np.arange(7) < lengths[:, None, None, None]
    y = attend(q, *present, lambda scores: np.where(seen, scores, -np.inf))
    inputs = [x, weights, bias, lengths, past]
    check(tmp_path, "Attention", inputs, [y, present], ("y", "present"), num_heads=2)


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


@pytest.mark.parametrize(("dtype", "bits"), [(ml_dtypes.int4, 4), (np.uint8, 4), (np.uint8, 8)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_gather_block_quantized(tmp_path, dtype, bits, has_zero_points):
    is_bytes, random = dtype == np.uint8, np.random.default_rng(0)
    least = 0 if is_bytes else -8
    levels, zeros = (random.integers(least, least + 2**bits, (5, n)) for n in (48, 3))

    def pack(x):
        if is_bytes and bits == 4:
            x = np.pad(x, [(0, 0), (0, x.shape[1] % 2)])
            x = x[:, ::2] | x[:, 1::2] << 4
        return x.astype(dtype)

    indices, scales = np.array([[4, -5], [5, 1]]), normal(5, 3)
    inputs = [pack(levels), indices, scales] + [pack(zeros)] * has_zero_points
    zeros = zeros.repeat(16, 1) if has_zero_points else is_bytes * 2 ** (bits - 1)
    table = (levels - zeros) * scales.repeat(16, 1)
    y = table[indices % 5] * (indices < 5)[..., None]
    check(tmp_path, "GatherBlockQuantized", inputs, [y], block_size=16, bits=bits)


def test_what_is_not_supported_is_named(tmp_path):
    x = normal(1, 1, 4)
    with pytest.raises(Refused, match="packed keys and values are not supported"):
        build(tmp_path, "MultiHeadAttention", [x], num_heads=1)
    with pytest.raises(Refused, match="is_packed_batching"):
        build(tmp_path, "RotaryEmbedding", [x, np.array([0]), x[0], x[0]], is_packed_batching=1)


def test_group_query_attention_updates_a_donated_cache_in_place(tmp_path):
    model = parse_onnx(
        """g (float[1,T,64] x, float[1,1,C,16] k, float[1,1,C,16] v, int32[1] last, int32 total)
             => (y, keys, values) {
          y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
              x, "", "", k, v, last, total)
        }"""
    )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    program = compile_onnx(tmp_path, model, "--donate=k=keys", "--donate=v=values")
    cache = np.zeros((1, 1, 1 << 16, 16), np.float32)
    inputs = normal(1, 1, 64), cache, cache, np.int32([4]), np.int32(5)
    files = [write_tensor(tmp_path / str(i), value) for i, value in enumerate(inputs)]
    flags = "--calls=1", "--profile", "--json"
    seen = json.loads(tercet("bench", program.artifact, *name_inputs(files), *flags))
    assert seen["copied_bytes"] == 0 and seen["peak_bytes"] < cache.nbytes
