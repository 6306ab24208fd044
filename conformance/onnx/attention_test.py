"""The errata of ONNX's Attention that its function body lacks."""

import numpy as np
import pytest

from conformance.harness.programs import assert_outputs, compile_onnx, normal, parse_onnx
from conformance.onnx.vendor_nodes import merge

Q, (K, V) = normal(3, 2, 3, 8), normal(2, 3, 2, 5, 8)


def attend(is_seen):
    odds = np.exp(Q.astype(float) @ K.swapaxes(2, 3) / 8**0.5) * is_seen
    return np.float32(odds / np.maximum(odds.sum(3, keepdims=True), 1e-30) @ V)


@pytest.mark.parametrize("kind", ["bool", "float"])
def test_a_query_that_sees_no_key_gives_zeros(tmp_path, kind):
    """As in a batch that is padded on the left."""
    text = f"""g (float[B, M, 16] q, float[B, N, 16] k, float[B, N, 16] v, {kind}[B, 1, 1, N] mask)
        => (y) {{
          y = Attention<is_causal = 1, q_num_heads = 2, kv_num_heads = 2>(q, k, v, mask)
        }}"""
    is_kept = (np.arange(5) >= np.array([[0], [2], [5]]))[:, None, None]
    mask = is_kept if kind == "bool" else np.float32(np.where(is_kept, 0, -np.inf))
    outputs = compile_onnx(tmp_path, parse_onnx(text, 23))(*map(merge, (Q, K, V)), mask)
    assert_outputs(outputs, [merge(attend(is_kept * np.tri(3, 5)))])


@pytest.mark.parametrize("mask", ["", "mask"])
def test_causal_queries_end_at_each_length(tmp_path, mask):
    text = f"""g (float[B, 2, M, 8] q, float[B, 2, N, 8] k, float[B, 2, N, 8] v, bool[M, N] mask,
        int64[B] lengths) => (y) {{ y = Attention<is_causal = 1>(q, k, v, {mask}, , , lengths) }}"""
    lengths, is_kept = np.array([5, 4, 2]), (np.arange(15).reshape(3, 5) % 4 != 1) | (not mask)
    is_seen = np.array([np.tri(3, 5, length - 3) for length in lengths])[:, None] * is_kept
    outputs = compile_onnx(tmp_path, parse_onnx(text, 24))(Q, K, V, is_kept, lengths)
    assert_outputs(outputs, [attend(is_seen)])
