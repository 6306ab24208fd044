"""A folder as onnxruntime-genai's builder writes it. peers/ has the builder's own."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tercet
from conformance.harness.programs import REQUIRED_DEVICES, parse_onnx
from conformance.harness.programs import tercet as run_command
from conformance.llm.checkpoints import HEAD, compute_logits, draw_tokens, make_weights

WEIGHTS = make_weights(1)
GRAPH = """
decoder (int64[B, T] input_ids, int64[B, L] attention_mask, float[B, 2, P, 16] past_key,
         float[B, 2, P, 16] past_value) => (float[B, T, 96] logits, float[B, 2, L, 16] key) {
  sums = ReduceSum(attention_mask, one)
  lasts = Sub(sums, one)
  places = Cast<to = 6>(lasts)
  length = Shape<start = 1>(attention_mask)
  total = Cast<to = 6>(length)
  x = Gather(embed_tokens, input_ids)
  a = RMSNormalization<epsilon = 1e-6>(x, input_layernorm)
  q = MatMul(a, q_proj)
  k = MatMul(a, k_proj)
  v = MatMul(a, v_proj)
  mixed, key, value = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
    do_rotary = 1, local_window_size = 50>(q, k, v, past_key, past_value, places, total, cos, sin)
  change = MatMul(mixed, o_proj)
  y = Add(x, change)
  b = RMSNormalization<epsilon = 1e-6>(y, post_attention_layernorm)
  gate = MatMul(b, gate_proj)
  up = MatMul(b, up_proj)
  active = com.microsoft.QuickGelu<alpha = 1.0>(gate)
  hidden = Mul(active, up)
  back = MatMul(hidden, down_proj)
  z = Add(y, back)
  c = RMSNormalization<epsilon = 1e-6>(z, norm)
  logits = MatMul(c, lm_head)
}"""


def save(folder, graph=GRAPH, file="decoder.onnx"):
    angles = np.arange(200)[:, None] * 1e4 ** -np.linspace(0, 1, HEAD // 2, False)
    weights = {n.split(".")[-2]: w if "embed" in n else w.T for n, w in WEIGHTS.items()}
    weights |= {
        "cos": np.float32(np.cos(angles)),
        "sin": np.float32(np.sin(angles)),
        "one": np.array([1]),
    }
    weights["qkv_proj"] = np.hstack([weights[f"{each}_proj"] for each in "qkv"])
    model = parse_onnx(graph, 23)
    model.opset_import.add(domain="com.microsoft", version=1)
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    onnx.save(model, folder / "decoder.onnx")
    config = {"context_length": 1000, "eos_token_id": [95], "decoder": {"filename": file}}
    (folder / "genai_config.json").write_text(json.dumps({"model": config}))
    return folder


@pytest.mark.parametrize("device", [*REQUIRED_DEVICES, "cpu,cpu"])
def test_on_each_device(tmp_path, device):
    llm, tokens = tercet.llm.load(save(tmp_path), device, flags=["--hopper=ptx"]), draw_tokens(140)
    assert (llm.context, llm._text.stop_tokens) == (200, {95})
    np.testing.assert_allclose(llm.logits(tokens), compute_logits(WEIGHTS, tokens, 50), atol=2e-4)
    prompts = [tokens[:5], tokens[5:30]]
    for prompt, each in zip(prompts, llm.generate(prompts, max_tokens=3), strict=True):
        expected = compute_logits(WEIGHTS, prompt + each.tokens[:-1], 50).argmax(1)
        assert each.tokens == expected[len(prompt) - 1 :].tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("input_ids,", "input_ids, float[B, 3] state,", 'the input "state"'),
        ("Add(y, back)", "Add(y, key)", 'reads "key"'),
        ("past_key, past_value, places", "past_key, past_key, places", "past_"),
        ("Gather(embed_tokens, input_ids)", "Gather(embed_tokens, attention_mask)", "depend on"),
        ("logits = MatMul(c,", "d = ReduceMax(c, one) logits = MatMul(d,", "for each token"),
    ],
)
def test_a_graph_that_cannot_share_a_row_is_refused(tmp_path, old, new, message):
    with pytest.raises(tercet.Error, match=message):
        tercet.llm.load(save(tmp_path, GRAPH.replace(old, new)))


def test_other_refusals(tmp_path):
    with pytest.raises(tercet.Error, match="keeps the types"):
        tercet.llm.load(save(tmp_path), quantize="int4")
    (inner := tmp_path / "inner").mkdir()
    with pytest.raises(tercet.Error, match="names the model"):
        tercet.llm.load(save(inner, file="../decoder.onnx"))


def test_a_split_layer_moves_two_sums_even_if_its_projections_are_packed(tmp_path):
    packed = GRAPH.replace("q = MatMul(a, q_proj)", "qkv = MatMul(a, qkv_proj)")
    llm = tercet.llm.load(save(tmp_path, packed.replace("(q, k, v,", '(qkv, "", "",')), "cpu,cpu")
    tokens = draw_tokens(9)
    np.testing.assert_allclose(llm.logits(tokens), compute_logits(WEIGHTS, tokens, 50), atol=2e-4)
    llm._engine.program.model.save(artifact := tmp_path / "split.tct")
    transfers = json.loads(run_command("inspect", artifact, "--json"))["transfers"]
    assert not [each for each in transfers if '"qkv"' in each["origin"]]
    # Each half's input goes out and its term comes back. The last goes to the logits.
    assert [each["source"] for each in transfers if each["type"] == "f32[?, 64]"] == [0, 1, 0, 1, 0]
