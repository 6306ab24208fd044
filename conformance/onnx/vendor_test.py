"""ONNX Runtime's operators for transformers."""

import json
import math

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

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
from conformance.onnx.vendor_nodes import attend, build, check, fast_gelu, merge, rms, rotate, split


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5))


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
