"""Weights as the libraries that define their formats write and decode them."""

import gguf
import numpy as np
import pytest
import torch
import transformers
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from compressed_tensors.quantization.lifecycle import fake_quantize

import tercet
from conformance.llm.checkpoints import CONFIG, draw_tokens, make_gguf

SIDE, ROWS = 256, 256
# Where each type's blocks have an f16.
HALVES = {
    "F16": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q8_0": [0],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "MXFP4": [],
    "BF16": [0],
}


def draw_blocks(name):
    kind, random = gguf.GGMLQuantizationType[name], np.random.default_rng(0)
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (ROWS * SIDE // length, size), np.uint8)
    # No scale is infinite or huge.
    blocks[:, [offset + 1 for offset in HALVES[name]]] &= 0xBF
    if name == "MXFP4":
        blocks[:, 0] = random.integers(110, 130, len(blocks))
    return (kind, (ROWS, SIDE), blocks.tobytes()), gguf.dequantize(blocks.reshape(ROWS, -1), kind)


def save(path, embedding, head):
    """A model without layers, which normalises a token's row and multiplies it by the head."""
    gains = (0, (SIDE,), np.ones(SIDE, "f4").tobytes())
    tensors = {"token_embd.weight": embedding, "output_norm.weight": gains}
    tensors |= {"output.weight": head} if head else {}
    settings = {"llama.embedding_length": SIDE, "llama.attention.layer_norm_rms_epsilon": 0}
    path.write_bytes(make_gguf(tensors, **settings))
    return path


@pytest.mark.parametrize("name", HALVES)
def test_gguf_types(tmp_path, name):
    weight, expected = draw_blocks(name)
    identity = (0, (SIDE, SIDE), np.eye(SIDE, dtype="f4").tobytes())
    tokens = list(range(SIDE))
    # A row of the identity has a root mean square of exactly 1/16.
    llm = tercet.llm.load(save(tmp_path / "head.gguf", identity, weight), activations="f32")
    np.testing.assert_array_equal(llm.logits(tokens).T / 16, expected)
    np.testing.assert_array_equal(llm.logits(tokens[:3]).T / 16, expected[:, :3])
    # With its own activations, and rows that are decoded as they are looked up.
    rows = expected / np.sqrt(np.square(expected, dtype=float).mean(1, keepdims=True))
    actual = tercet.llm.load(save(tmp_path / "both.gguf", weight, weight)).logits(tokens)
    assert (actual - rows @ expected.T).std() < 0.015 * (rows @ expected.T).std()
    # Tied, the rows are looked up where the matmul has packed them.
    tied = tercet.llm.load(save(tmp_path / "tied.gguf", weight, None)).logits(tokens)
    np.testing.assert_array_equal(tied, actual)
    llm = tercet.llm.load(save(tmp_path / "embedding.gguf", weight, identity), activations="f32")
    np.testing.assert_allclose(llm.logits(tokens), rows, rtol=1e-6, atol=2.0**-149)


@pytest.mark.parametrize(
    "scheme",
    [
        {"num_bits": 4, "strategy": "group", "group_size": 32},
        {"num_bits": 4, "strategy": "group", "group_size": 32, "symmetric": False},
        {"num_bits": 8, "strategy": "channel"},
        {"num_bits": 8, "strategy": "tensor", "type": "float"},
    ],
    ids=str,
)
def test_compressed_tensors(tmp_path, scheme):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**CONFIG, initializer_range=0.15)
    model, plain = (
        transformers.LlamaForCausalLM(config).eval().requires_grad_(False) for _ in "ab"
    )
    plain.load_state_dict(model.state_dict())
    groups = {"group_0": {"targets": ["Linear"], "weights": scheme}}
    apply_quantization_config(model, QuantizationConfig(config_groups=groups, ignore=["lm_head"]))
    for layer, other in zip(model.modules(), plain.modules(), strict=True):
        if own := getattr(layer, "quantization_scheme", None):
            layer.weight_scale.data.uniform_(0.5, 1).div_(2 ** scheme["num_bits"])
            if (zero := getattr(layer, "weight_zero_point", None)) is not None:
                zero.data.copy_(torch.randint(-2, 2, zero.shape) * (not own.weights.symmetric))
            other.weight.copy_(fake_quantize(layer.weight, layer.weight_scale, zero, own.weights))
    (compressor := ModelCompressor.from_pretrained_model(model)).compress_model(model)
    model.save_pretrained(tmp_path)
    compressor.update_config(tmp_path)
    tokens = draw_tokens(20)
    expected = plain(torch.tensor([tokens])).logits[0]
    np.testing.assert_allclose(tercet.llm.load(tmp_path).logits(tokens), expected, atol=1e-4)
