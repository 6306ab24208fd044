"""A Llama checkpoint with random weights."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

# Elements that share a scale of 16 bits.
BLOCK = 32


class Shape(NamedTuple):
    layers: int
    heads: int
    groups: int
    head: int
    hidden: int
    words: int

    def get_width(self) -> int:
        return self.heads * self.head

    def list_matrices(self) -> dict[str, tuple[int, int]]:
        width, keys = self.get_width(), self.groups * self.head
        return {
            "self_attn.q_proj": (width, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, width),
            "mlp.gate_proj": (self.hidden, width),
            "mlp.up_proj": (self.hidden, width),
            "mlp.down_proj": (width, self.hidden),
        }

    def count_bytes(self, keys: int) -> int:
        """Of the int4 weights and the 16-bit cache that a step must read."""
        layer = sum(map(math.prod, self.list_matrices().values()))
        elements = self.layers * layer + self.words * self.get_width()
        cache = 2 * self.layers * keys * self.groups * self.head
        return (elements * 4 + elements // BLOCK * 16 + cache * 16) // 8


def write_checkpoint(folder: Path, shape: Shape) -> Path:
    """Each matrix starts at a place of its own in one sequence, which is quick to make."""
    random, width = np.random.default_rng(0), shape.get_width()
    period = (random.standard_normal(1_000_003) * width**-0.5).astype(ml_dtypes.bfloat16)
    places: dict[str, str] = {}

    def write(matrices: dict[str, tuple[int, int]], norms: list[str]) -> None:
        starts = random.integers(0, len(period), len(matrices))
        tensors = {
            f"{name}.weight": np.resize(np.roll(period, start), size)
            for (name, size), start in zip(matrices.items(), starts, strict=True)
        }
        tensors |= {f"{name}.weight": np.ones(width, period.dtype) for name in norms}
        save_file(tensors, folder / (file := f"{len(places)}.safetensors"))
        places.update(dict.fromkeys(tensors, file))

    folder.mkdir()
    write(dict.fromkeys(["model.embed_tokens", "lm_head"], (shape.words, width)), ["model.norm"])
    for layer in (f"model.layers.{i}." for i in range(shape.layers)):
        write(
            {layer + name: size for name, size in shape.list_matrices().items()},
            [layer + "input_layernorm", layer + "post_attention_layernorm"],
        )
    config = {
        "model_type": "llama",
        "vocab_size": shape.words,
        "hidden_size": width,
        "intermediate_size": shape.hidden,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.groups,
        "num_hidden_layers": shape.layers,
        "max_position_embeddings": 8192,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder
