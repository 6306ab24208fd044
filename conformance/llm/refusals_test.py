"""A checkpoint that is broken, or that asks for what Tercet lacks, is refused by name."""

import json

import pytest

from conformance.harness.programs import Refused, tercet
from conformance.llm.checkpoints import MIXTRAL, make_small_gguf, make_weights, save_folder

WEIGHTS = make_weights()


def assert_refused(source, message, *flags):
    with pytest.raises(Refused, match=message):
        tercet("compile", source, "-o", artifact := source.parent / "out.tct", *flags)
    assert not artifact.exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "mamba"}, '"mamba"; Tercet supports llama'),
        ({"model_type": "\x1b[2J"}, r"\\u001b\[2J"),
        ({"hidden_act": "relu2"}, "relu2"),
        ({"rope_scaling": {"rope_type": "spiral"}}, "spiral"),
        ({"rope_parameters": {"mrope_section": [2, 2]}}, "mrope_section"),
        ({"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes"),
        ({"quantization_config": {"quant_method": "gptq", "bits": 3}}, "expected 4 or 8"),
        ({"hidden_size": None}, 'no "hidden_size"'),
        ({"hidden_size": "64"}, "expected a whole number"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_key_value_heads": 3}, "divisor"),
        ({"num_hidden_layers": 10**9}, "the limit is"),
        ({"num_hidden_layers": 3}, 'no tensor "model.layers.2.'),
        ({"num_hidden_layers": 1}, "model.layers.1.*no use"),
        (MIXTRAL, 'no tensor "model.layers.0.mlp.gate.weight'),
        (MIXTRAL | {"num_experts_per_tok": 6}, "only 5 experts"),
        (MIXTRAL | {"num_shared_experts": 1}, "num_shared_experts"),
        ({"attention_bias": True}, "no tensor .*q_proj.bias"),
        (
            {"intermediate_size": 95},
            r"gate_proj.* \[96, 64\]; the configuration implies \[95, 64\]",
        ),
    ],
    ids=str,
)
def test_settings(tmp_path, settings, message):
    assert_refused(save_folder(tmp_path / "model", WEIGHTS, **settings), message)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("part-1.safetensors", lambda data: data[:-1], "part-1.safetensors.*truncated"),
        ("part-1.safetensors", lambda data: data[:50], "truncated"),
        ("part-1.safetensors", lambda data: data.replace(b"[64]", b"[65]"), "does not fit"),
        ("part-1.safetensors", None, "part-1.safetensors.*No such file"),
        ("model.safetensors.index.json", None, "no model.safetensors"),
        ("config.json", None, "no config.json"),
        ("config.json", lambda data: data[:-1], "config.json is not valid JSON: .* line 1"),
        ("config.json", lambda _: b'{"a":' * 10**5 + b"1" + b"}" * 10**5, "nested too deeply"),
    ],
)
def test_files(tmp_path, file, change, message):
    path = save_folder(tmp_path / "model", WEIGHTS, shards=2) / file
    if change:
        path.write_bytes(change(path.read_bytes()))
    else:
        path.unlink()
    assert_refused(path.parent, message)


@pytest.mark.parametrize("name", ["../model.safetensors", "{}/model.safetensors", "link"])
def test_a_shard_outside_the_folder(tmp_path, name):
    folder = save_folder(save_folder(tmp_path, WEIGHTS) / "model", WEIGHTS, shards=2)
    (folder / "link").symlink_to("../model.safetensors")
    places = dict.fromkeys(WEIGHTS, name.format(tmp_path))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    assert_refused(folder, "names the shard.*(relative path|outside the model's folder)")


def test_no_file_of_the_checkpoint_is_written_over(tmp_path):
    file = save_folder(tmp_path, WEIGHTS) / "model.safetensors"
    before = file.read_bytes()
    with pytest.raises(Refused, match=r"model\.safetensors"):
        tercet("compile", tmp_path, "-o", file)
    assert file.read_bytes() == before


@pytest.mark.parametrize("flag", ["--quantize=int3", "--quantize=int4:0", "--activations=f64"])
def test_flags(tmp_path, flag):
    assert_refused(save_folder(tmp_path / "model", WEIGHTS), flag.partition("=")[2], flag)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (make_small_gguf(**{"general.architecture": "rwkv6"}), "rwkv6"),
        (make_small_gguf(**{"llama.expert_shared_count": 8}), "llama.expert_shared_count"),
        (make_small_gguf(**{"general.alignment": 0}), "power of two"),
        (make_small_gguf(**{"split.count": 2}), "join the parts"),
        (make_small_gguf(code=10), "Q2_K, which is not supported"),
        (make_small_gguf(code=12), "not whole blocks"),
        (make_small_gguf(code=999), "unknown type 999"),
        (b"GGUF\0\0\0\3" + bytes(16), "little-endian"),
        (b"version https://git-lfs", "not a GGUF file"),
        *((make_small_gguf()[:length], "truncated") for length in (4, 30, 200, 300, 400, -1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_gguf(tmp_path, data, message):
    (path := tmp_path / "model.gguf").write_bytes(data)
    assert_refused(path, message)


def test_the_gguf_that_those_spoil_compiles(tmp_path):
    (path := tmp_path / "model.gguf").write_bytes(make_small_gguf())
    tercet("compile", path, "-o", tmp_path / "model.tct")
    assert "logits" in tercet("inspect", tmp_path / "model.tct")
