"""Small random models of each family, from `transformers`."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from conformance.llm.checkpoints import CONFIG, draw_tokens

ORIGINAL = {"original_max_position_embeddings": 64}
FACTORS = {"short_factor": [1.0, 1.1, 1.3, 1.7, 2.0, 3.0], "long_factor": [4.0] * 6}
GEMMA = {
    "head_dim": 24,
    "sliding_window": 7,
    "sliding_window_pattern": 2,
    "query_pre_attn_scalar": 20,
}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True},
    "llama 3": {
        "head_dim": 24,
        "rope_theta": 5e4,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
        }
        | ORIGINAL,
    },
    "mistral": {"sliding_window": 5, "rope_scaling": {"type": "dynamic", "factor": 2.0}},
    "qwen2": {"use_sliding_window": True, "sliding_window": 6, "max_window_layers": 1},
    "qwen3": {"head_dim": 32, "rope_scaling": {"type": "yarn", "factor": 16.0} | ORIGINAL},
    "gemma3_text": GEMMA
    | {"final_logit_softcapping": 3.0, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    "phi3": {
        "partial_rotary_factor": 0.75,
        "sliding_window": 9,
        "rope_scaling": {"type": "longrope"} | FACTORS,
    }
    | ORIGINAL,
    "granite": {
        "embedding_multiplier": 3.0,
        "residual_multiplier": 0.3,
        "attention_multiplier": 0.1,
        "logits_scaling": 2.0,
    },
    "phi3 long": {
        "partial_rotary_factor": 0.75,
        "rope_scaling": {"type": "longrope"} | FACTORS,
        "original_max_position_embeddings": 41,
    },
    "mixtral": {"num_local_experts": 4, "sliding_window": 11},
    "qwen3_moe": {
        "num_experts": 6,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 32,
        "mlp_only_layers": [0],
    },
    "granitemoe": {"num_local_experts": 5, "residual_multiplier": 0.5, "logits_scaling": 2.0},
    "gpt_oss": {"num_local_experts": 6, "head_dim": 16, "sliding_window": 8, "swiglu_limit": 7.0},
}
TOKENS = draw_tokens(40)


def make_model(folder: Path, family: str, **changes: object) -> Any:
    """Its config.json is as it is written above, which is how published ones are."""
    settings = (
        CONFIG
        | FAMILIES[family]
        | {"model_type": family.split()[0], "pad_token_id": None}
        | changes
    )
    (folder / "config.json").write_text(text := json.dumps(settings))
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.from_pretrained(folder)
    )
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, float("norm" in name and "gemma" not in family), 0.15)
    model.save_pretrained(folder, max_shard_size="100KB")
    (folder / "config.json").write_text(text)
    return model.eval()


def assert_alike(llm: Any, model: Any, tokens: list[int] = TOKENS) -> None:
    expected = model(torch.tensor([tokens])).logits[0].detach().numpy()
    np.testing.assert_allclose(llm.logits(tokens), expected, atol=1e-4)
