"""Small random models as the programs that convert them write them."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

import tercet
from conformance.llm import llama_build
from conformance.llm.peers.families import TOKENS, assert_alike, make_model

# A converter would load the system's libstdc++, which may be too old for PyTorch.
LIBRARIES = os.environ | {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
# llama.cpp's converter takes only the tokenizers that it knows.
WITHOUT_VOCABULARY = """
import runpy, sys
sys.argv.pop(0)
sys.path.insert(0, sys.argv[0].rpartition("/")[0])
import conversion
conversion.load_all_models()
for kinds in conversion.ModelBase._model_classes.values():
    for kind in kinds.values():
        kind.set_vocab = lambda self: self.gguf_writer.add_tokenizer_model("none")
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def name_architecture(folder, model, **more):
    config = json.loads((folder / "config.json").read_text())
    config |= {"architectures": [type(model).__name__]} | more
    (folder / "config.json").write_text(json.dumps(config))


def pack_experts(folder, model):
    """Gives a gpt-oss new experts in MXFP4, as it is published."""
    tensors = dict(model.state_dict())
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, depth, rows = (weight := tensors.pop(name)).shape
        blocks = torch.randint(256, (experts, rows, depth // 32, 16), dtype=torch.uint8)
        scales = torch.randint(121, 124, blocks.shape[:3], dtype=torch.uint8)
        weight.copy_(convert_moe_packed_tensors(blocks, scales))
        tensors |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
    for shard in folder.glob("model*"):
        shard.unlink()
    safetensors.torch.save_file(tensors, folder / (file := "model-1.safetensors"))
    index = {"metadata": {}, "weight_map": dict.fromkeys(tensors, file)}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    name_architecture(folder, model, quantization_config={"quant_method": "mxfp4"})


def test_gpt_oss_in_mxfp4(tmp_path):
    pack_experts(tmp_path, model := make_model(tmp_path, "gpt_oss"))
    assert_alike(tercet.llm.load(tmp_path), model)


@pytest.mark.parametrize(
    "family", ["llama 3", "qwen3", "phi3 long", "mixtral", "qwen3_moe", "granitemoe", "gpt_oss"]
)
def test_gguf(tmp_path, family):
    # GGUF has experts in all layers or none, and always normalises their shares.
    changes = {
        "qwen3_moe": {"mlp_only_layers": [], "norm_topk_prob": True},
        "mixtral": {"sliding_window": None},
    }
    model = make_model(tmp_path, family, **changes.get(family, {}))
    model.config.save_pretrained(tmp_path)
    (pack_experts if family == "gpt_oss" else name_architecture)(tmp_path, model)
    script, file = (
        llama_build.build() / "vendor/llama.cpp/convert_hf_to_gguf.py",
        tmp_path / "m.gguf",
    )
    command = [
        sys.executable,
        "-c",
        WITHOUT_VOCABULARY,
        script,
        tmp_path,
        "--outtype=f32",
        f"--outfile={file}",
    ]
    subprocess.run(command, check=True, env=LIBRARIES)
    llm = tercet.llm.load(file, activations="f32")
    assert_alike(llm, model)
    assert_alike(llm, model, TOKENS * 2)


LONG_ROPE = {"type": "longrope", "short_factor": [1.5] * 8, "long_factor": [4.0] * 8}


@pytest.mark.parametrize(
    ("family", "precision", "changes"),
    [
        ("qwen3", "fp32", {"rope_scaling": None}),
        ("phi3 long", "fp32", {"partial_rotary_factor": 1.0, "rope_scaling": LONG_ROPE}),
        ("granite", "int4", {}),
        ("gpt_oss", "int4", {}),
    ],
)
def test_genai(tmp_path, family, precision, changes):
    import onnxruntime_genai

    model = make_model(tmp_path, family, eos_token_id=1, bos_token_id=1, **changes)
    model.config.save_pretrained(tmp_path)
    if family == "gpt_oss":
        pack_experts(tmp_path, model)
        # The builder reads the blocks itself, and `transformers` would want more packages.
        model.config.save_pretrained(tmp_path)
    name_architecture(tmp_path, model)
    tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1}, [])).save(
        str(tmp_path / "tokenizer.json")
    )
    command = [
        sys.executable,
        "-m",
        "onnxruntime_genai.models.builder",
        "-i",
        tmp_path,
        "-e",
        "cpu",
    ]
    command += ["-p", precision, "-c", tmp_path / "cache", "-o", folder := tmp_path / "out"]
    subprocess.run(
        [*command, "--extra_options", "hf_token=false", "accuracy_level=1"],
        check=True,
        env=LIBRARIES,
    )
    peer = onnxruntime_genai.Model(str(folder))
    generator = onnxruntime_genai.Generator(peer, onnxruntime_genai.GeneratorParams(peer))
    generator.append_tokens(np.array(TOKENS))
    np.testing.assert_allclose(
        tercet.llm.load(folder).logits(TOKENS), generator.get_output("logits")[0], atol=1e-4
    )
