"""ONNX Runtime's MoE and QMoE."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, normal
from conformance.onnx.vendor_nodes import build, check, fast_gelu

EXPERTS, WIDTH, HIDDEN = 4, 32, 16
X, SCORES = normal(2, 3, WIDTH), normal(6, EXPERTS)
FIRST, SECOND = normal(EXPERTS, 2 * HIDDEN, WIDTH) / 4, normal(EXPERTS, WIDTH, HIDDEN) / 4


def find_shares(scores, count, odds, normalizes):
    shares = odds * ((-scores).argsort(1, kind="stable").argsort(1) < count)
    return shares / (shares if normalizes else odds).sum(1, keepdims=True)


def project(weights):
    return np.einsum("tk,enk->ten", X.reshape(-1, WIDTH).astype(float), weights)


def mix(shares, hidden, second=SECOND, bias=0):
    rows = np.einsum("tek,enk->ten", hidden, second) + bias
    return np.einsum("te,ten->tn", shares, rows).reshape(X.shape)


def swiglu(gate, up, alpha=1.0, beta=0.0, limit=np.inf):
    gate = np.minimum(gate, limit)
    return gate / (1 + np.exp(-alpha * gate)) * (up.clip(-limit, limit) + beta)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("relu", lambda x: np.maximum(x, 0)),
        ("gelu", fast_gelu),
        ("silu", lambda x: swiglu(x, x**0)),
    ],
)
def test_activations_with_a_third_weight(tmp_path, name, formula):
    gate, up = (each.copy() for each in np.split(FIRST, 2, 1))
    y = mix(find_shares(SCORES, 2, np.exp(SCORES), False), formula(project(gate)) * project(up))
    inputs = [X, SCORES, gate, None, SECOND, None, up]
    check(tmp_path, "MoE", inputs, [y], k=2, activation_type=name)


@pytest.mark.parametrize("fusion", [1, 2])
def test_swiglu_with_biases_and_ties(tmp_path, fusion):
    scores, biases = SCORES.round(), (normal(EXPERTS, 2 * HIDDEN), normal(EXPERTS, WIDTH))
    both = project(FIRST) + biases[0]
    halves = (both[..., 0::2], both[..., 1::2]) if fusion == 1 else np.split(both, 2, 2)
    shares = find_shares(scores, 3, np.exp(scores), True)
    y = mix(shares, swiglu(*halves, 1.5, 1.0, 2.0), bias=biases[1])
    options = {"activation_alpha": 1.5, "activation_beta": 1.0, "swiglu_limit": 2.0, "k": 3}
    options |= {
        "activation_type": "swiglu",
        "swiglu_fusion": fusion,
        "normalize_routing_weights": 1,
    }
    check(tmp_path, "MoE", [X, scores, FIRST, biases[0], SECOND, biases[1]], [y], **options)


def quantize(shape, bits, block):
    """Gives the weights, the scales and the zero points, and what they stand for."""
    random, blocks = np.random.default_rng(shape), (*shape[:2], shape[2] // (block or shape[2]))
    elements, zeros = (random.integers(0, 2**bits, each, np.uint8) for each in (shape, blocks))
    scales = random.uniform(0.5, 1, blocks).astype(np.float32) / 2**bits
    zeros = zeros if block else np.full(blocks, 2 ** (bits - 1))
    split = elements.reshape(*blocks, -1).astype(float)
    values = ((split - zeros[..., None]) * scales[..., None]).reshape(shape)

    def pack(x):
        return x if bits == 8 else x[..., 0::2] | x[..., 1::2] << 4

    return pack(elements), *((scales, pack(zeros)) if block else (scales[..., 0], None)), values


@pytest.mark.parametrize(("bits", "block"), [(4, 8), (4, 0), (8, 16)])
def test_quantized_weights(tmp_path, bits, block):
    first, second = (quantize(each.shape, bits, block) for each in (FIRST, SECOND))
    odds = abs(normal(6, EXPERTS)) if block == 16 else None
    shares = find_shares(SCORES, 2, np.exp(SCORES) if odds is None else odds, True)
    y = mix(shares, swiglu(*np.split(project(first[3]), 2, 2)), second[3])
    inputs = [
        X,
        SCORES,
        *first[:2],
        None,
        *second[:2],
        *[None] * 4,
        first[2],
        second[2],
        None,
        odds,
    ]
    options = {"activation_type": "swiglu", "swiglu_fusion": 2, "expert_weight_bits": bits, "k": 2}
    options |= {"block_size": block, "normalize_routing_weights": int(odds is not None)}
    check(tmp_path, "QMoE", inputs, [y], **options)


def test_any_number_of_tokens(tmp_path):
    x, gate = X.reshape(6, WIDTH), FIRST[:, :HIDDEN].copy()
    call = build(tmp_path, "MoE", [x, SCORES, gate, None, SECOND], dynamic={(2, 0)})
    y = mix(find_shares(SCORES, 1, np.exp(SCORES), False), np.maximum(project(gate), 0))
    for count in 6, 1, 0:
        expected = np.float32(y.reshape(6, WIDTH)[:count])
        assert_outputs(call([x[:count], SCORES[:count], gate, None, SECOND]), [expected])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 5}, "k is 5, but there are 4 experts"),
        ({"use_sparse_mixer": 1}, "use_sparse_mixer"),
        ({"activation_type": "geglu"}, "geglu"),
        ({"activation_type": "swiglu"}, "swiglu_fusion"),
        ({}, "fc2_experts_weights"),
    ],
)
def test_refusals(tmp_path, options, message):
    with pytest.raises(Refused, match=message):
        build(tmp_path, "MoE", [X, SCORES, FIRST, None, SECOND], **options)
