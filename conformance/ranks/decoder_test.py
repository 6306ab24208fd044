"""Language models that are split over devices and ranks."""

import json

import numpy as np
import pytest

import tercet
from conformance.llm.checkpoints import (
    MIXTRAL,
    compute_logits,
    draw_tokens,
    make_weights,
    save_folder,
    split_into_experts,
)
from conformance.ranks.jobs import run_script

WEIGHTS, TOKENS = make_weights(), draw_tokens(140)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_LLM_CACHE", str(tmp_path / "artifacts"))


@pytest.mark.parametrize(
    ("split", "devices"),
    [
        ("tensor", "cpu@0,cpu@1"),
        ("tensor", "cpu@2,vulkan@0,hopper-sim@1"),
        ("tensor", "hopper-sim@0,hopper-sim@1"),
        ("pipeline", "cpu@0,cpu@1,cpu@2"),
    ],
)
def test_ranks_give_the_tokens_of_one_device(tmp_path, split, devices):
    script = """
        import json
        llm = tercet.llm.load(sys.argv[1], sys.argv[2], split=sys.argv[3], flags=["--hopper=ptx"])
        print([each.tokens for each in llm.generate(json.loads(sys.argv[4]), max_tokens=4)])
    """
    folder, prompts = save_folder(tmp_path / "model", WEIGHTS), [TOKENS[:9], TOKENS[:127]]
    text = run_script(devices.count("@"), script, folder, devices, split, str(prompts))
    for prompt, tokens in zip(prompts, json.loads(text), strict=True):
        assert tokens == compute_logits(WEIGHTS, prompt + tokens[:-1]).argmax(1)[-4:].tolist()


@pytest.mark.parametrize("count", [2, 5])
def test_heads_and_experts_are_divided(tmp_path, count):
    weights = split_into_experts(WEIGHTS, 5)
    llm = tercet.llm.load(save_folder(tmp_path / "model", weights, **MIXTRAL), ["cpu"] * count)
    np.testing.assert_allclose(llm.logits(TOKENS), compute_logits(weights, TOKENS), atol=2e-4)
    caches = [each for each in llm._engine.program.model.inputs if each.name.startswith("keys.1")]
    assert [(each.name, each.shape[1]) for each in caches] == [("keys.1.0", 1), ("keys.1.1", 1)]


@pytest.mark.parametrize("quantize", ["int4", "fp8:64", "int8:48"])
def test_no_cut_goes_through_a_block(tmp_path, quantize):
    folder = save_folder(tmp_path / "model", WEIGHTS)
    whole, split = (
        tercet.llm.load(folder, devices, quantize, "f32").logits(TOKENS[:20])
        for devices in ("cpu", "cpu,cpu,cpu")
    )
    np.testing.assert_allclose(split, whole, atol=2e-4)
