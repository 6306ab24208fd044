"""Small random models of each family, beside `transformers`."""

import pytest
import torch
import transformers

import tercet
from conformance.llm.checkpoints import CONFIG
from conformance.llm.peers.families import FAMILIES, GEMMA, TOKENS, assert_alike, make_model


@pytest.mark.parametrize("device", ["cpu", "vulkan", "hopper-sim"])
@pytest.mark.parametrize("family", FAMILIES)
def test_family(tmp_path, family, device):
    model = make_model(tmp_path, family)
    # The CPU also gets the configuration as `transformers` writes it today.
    if device == "cpu":
        assert_alike(tercet.llm.load(tmp_path), model)
        model.config.save_pretrained(tmp_path)
    assert_alike(llm := tercet.llm.load(tmp_path, device, flags=["--hopper=ptx"]), model)
    (completion,) = llm.generate([TOKENS], max_tokens=4, stop_tokens=[])
    # A long rope changes all of a sequence, so each step is computed from the start.
    for i, token in enumerate(completion.tokens):
        assert token == model(torch.tensor([TOKENS + completion.tokens[:i]])).logits[0, -1].argmax()
    if "long" in family:
        assert_alike(llm, model, TOKENS * 4)


def test_the_text_of_a_gemma_that_takes_images(tmp_path):
    vision = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "image_size": 28,
        "patch_size": 14,
    }
    text = CONFIG | GEMMA | {"model_type": "gemma3_text", "initializer_range": 0.15}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4
    )
    (model := transformers.Gemma3ForConditionalGeneration(config).eval()).save_pretrained(tmp_path)
    assert_alike(tercet.llm.load(tmp_path), model)
