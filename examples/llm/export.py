"""Exports a causal language model with PyTorch's exporter, and quantises it with ONNX Runtime's.

The inputs are `input_ids`, `position_ids`, `attention_mask` and a key and a value cache for each
layer. The outputs are the last token's logits and the new caches, in the same order.
"""

import argparse
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import matmul_nbits_quantizer
from transformers import AutoModelForCausalLM, DynamicCache


class ScatteredCache(DynamicCache):
    """Writes into buffers of any capacity, and attends to the part that is filled."""

    def __init__(self, buffers: Sequence[torch.Tensor], length: int) -> None:
        super().__init__()
        self.buffers, self.length = list(buffers), length

    def update(
        self, key: torch.Tensor, value: torch.Tensor, layer: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        places = torch.arange(self.length - key.shape[2], self.length).view(1, 1, -1, 1)
        for i, new in enumerate([key, value], 2 * layer):
            self.buffers[i] = self.buffers[i].scatter(2, places.expand_as(new), new)
        # Unlike ONNX's Slice, which would stop at the capacity, this has exactly that length.
        filled = torch.arange(self.length)
        key, value = (self.buffers[2 * layer + i].index_select(2, filled) for i in range(2))
        return key, value


class Step(torch.nn.Module):
    def __init__(self, name: str, scatters: bool) -> None:
        super().__init__()
        self.scatters = scatters
        self.model = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )
        # The quantiser takes only a MatMul by a weight of its own, not by a transposed table.
        self.head = torch.nn.Parameter(self.model.lm_head.weight.T.contiguous())

    def forward(
        self,
        input_ids: torch.Tensor,
        position_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        caches: list[torch.Tensor],
    ) -> list[torch.Tensor]:
        tokens, length = input_ids.shape[1], attention_mask.shape[1]
        is_causal = torch.arange(length) <= torch.arange(length - tokens, length)[:, None]
        is_seen = is_causal & (attention_mask[:, None, None, :] != 0)
        mask = torch.where(is_seen, 0.0, torch.finfo(torch.float32).min)
        pairs = list(zip(caches[0::2], caches[1::2], strict=True))
        cache = ScatteredCache(caches, length) if self.scatters else DynamicCache(pairs)
        states = self.model.base_model(
            input_ids, attention_mask=mask, position_ids=position_ids, past_key_values=cache
        ).last_hidden_state
        logits = states[:, -1] @ self.head
        if self.scatters:
            return [logits, *cache.buffers]
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def export(name: str, scatters: bool) -> onnx.ModelProto:
    step = Step(name, scatters).eval()
    config = step.model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    names = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]
    tokens = {0: "batch", 1: "tokens"}
    return torch.onnx.export(
        step,
        (
            torch.zeros(2, 4, dtype=torch.int64),
            torch.zeros(2, 4, dtype=torch.int64),
            torch.ones(2, 11, dtype=torch.int64),
            [torch.zeros(2, heads, 16 if scatters else 7, width) for _ in names],
        ),
        input_names=["input_ids", "position_ids", "attention_mask", *(f"past.{n}" for n in names)],
        output_names=["logits", *(f"present.{n}" for n in names)],
        dynamic_shapes=(
            tokens,
            tokens,
            {0: "batch", 1: "length"},
            [{0: "batch", 2: "capacity" if scatters else "past"} for _ in names],
        ),
        opset_version=21,
        verbose=False,
    ).model_proto


def quantize(model: onnx.ModelProto, int8_activations: bool) -> onnx.ModelProto:
    quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(
        model,
        block_size=32,
        is_symmetric=True,
        accuracy_level=4 if int8_activations else None,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer.process()
    return quantizer.model.model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("output", type=Path)
    parser.add_argument("--cache", choices=["scatter", "concat"], default="scatter")
    parser.add_argument("--int8-activations", action="store_true")
    options = parser.parse_args()
    # The quantiser turns every library's log on.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    exported = export(options.model, options.cache == "scatter")
    onnx.save(quantize(exported, options.int8_activations), options.output)
