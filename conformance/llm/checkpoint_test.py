"""A checkpoint's logits, in each form that its weights can have."""

import json

import ml_dtypes
import numpy as np
import pytest

import tercet
from conformance.harness.programs import REQUIRED_DEVICES, run_files
from conformance.harness.programs import tercet as run
from conformance.harness.tensor_files import write_tensor
from conformance.llm.checkpoints import (
    MIXTRAL,
    compute_logits,
    draw_tokens,
    make_small_gguf,
    make_weights,
    save_folder,
    split_into_experts,
)
from tercet.llm._program import Work

TOKENS = draw_tokens(21)
WEIGHTS = make_weights(1)


def save(folder, tensors=WEIGHTS, **settings):
    return save_folder(folder, tensors, num_hidden_layers=1, **settings)


def find_error(actual, expected):
    return (actual - expected).std() / expected.std()


def test_the_cache_is_read_in_place(tmp_path):
    flags = "--target=cpu,vulkan,hopper", "--vulkan=portable", "--hopper=ptx"
    run("compile", save(tmp_path), "-o", artifact := tmp_path / "model.tct", *flags)
    for target in json.loads(run("inspect", artifact, "--json"))["targets"]:
        assert sum(path.endswith(", paged") for path in target["paths"]) == 1


@pytest.mark.parametrize("device", REQUIRED_DEVICES)
def test_on_each_device(tmp_path, device):
    weights, tokens = make_weights(), draw_tokens(140)
    folder = save_folder(tmp_path, weights, shards=3, model_type="mistral", sliding_window=50)
    llm = tercet.llm.load(folder, device, flags=["--hopper=ptx"])
    np.testing.assert_allclose(llm.logits(tokens), compute_logits(weights, tokens, 50), atol=2e-4)
    prompts = [TOKENS, tokens[:127]]
    for prompt, each in zip(prompts, llm.generate(prompts, max_tokens=3), strict=True):
        expected = compute_logits(weights, prompt + each.tokens[:-1], 50).argmax(1)
        assert (each.tokens, each.text) == (expected[-3:].tolist(), None)
    # A GPU learns of a failed check only after attention has run.
    with pytest.raises(tercet.Error, match="index 9999 is out of range"):
        llm._engine._call([Work([1], 130, [9999, 0], 1)])
    (drawn,) = llm.generate([TOKENS], max_tokens=1, temperature=9, top_k=3, top_p=0.9, seed=1)
    assert drawn.tokens[0] in compute_logits(weights, TOKENS)[-1].argsort()[-3:]


@pytest.mark.parametrize("device", REQUIRED_DEVICES)
def test_experts(tmp_path, device):
    weights = split_into_experts(WEIGHTS, 5)
    llm = tercet.llm.load(save(tmp_path, weights, **MIXTRAL), device, flags=["--hopper=ptx"])
    # Large groups, one that has every token, and experts that have none.
    for tokens in draw_tokens(70), [7] * 20, [7]:
        np.testing.assert_allclose(llm.logits(tokens), compute_logits(weights, tokens), atol=2e-4)


@pytest.mark.parametrize(("dtype", "least"), [(np.float16, 2e-4), (ml_dtypes.bfloat16, 2e-3)])
def test_activations_have_the_type_of_the_checkpoint_unless_asked(tmp_path, dtype, least):
    weights = {name: value.astype(dtype) for name, value in WEIGHTS.items()}
    folder, expected = save(tmp_path, weights), compute_logits(weights, TOKENS)
    assert least < find_error(tercet.llm.load(folder).logits(TOKENS), expected) < 10 * least
    assert find_error(tercet.llm.load(folder, activations="f32").logits(TOKENS), expected) < 1e-5


def round_blocks(matrix, form, length):
    def to(values, dtype):
        return values.astype(dtype).astype(np.float32)

    parts = []
    for block in np.split(matrix, range(length, matrix.shape[1], length), 1):
        farthest = np.take_along_axis(block, abs(block).argmax(1, keepdims=True), 1)
        if form == "int4":
            scale = to(farthest / -8, ml_dtypes.bfloat16)
            parts.append(np.rint(block / scale).clip(-8, 7) * scale)
        elif form == "int8":
            scale = to(abs(farthest) / 127, ml_dtypes.bfloat16)
            parts.append(np.rint(block / scale).clip(-128, 127) * scale)
        elif form == "fp8":
            scale = to(abs(farthest) / 448, ml_dtypes.bfloat16)
            parts.append(to(block / scale, ml_dtypes.float8_e4m3fn) * scale)
        else:
            scale = 2 ** np.floor(np.log2(abs(farthest)) - 2)
            parts.append(to((block / scale).clip(-6, 6), ml_dtypes.float4_e2m1fn) * scale)
    return np.hstack(parts)


@pytest.mark.parametrize("quantize", ["int4:48", "int8", "mxfp4", "fp8:64"])
def test_quantizing(tmp_path, quantize):
    form, _, length = quantize.partition(":")
    weights = split_into_experts(WEIGHTS, 5)
    rounded = {
        name: round_blocks(w, form, int(length or 32))
        for name, w in weights.items()
        if w.ndim == 2 and "mlp.gate." not in name
    }
    llm = tercet.llm.load(save(tmp_path, weights, **MIXTRAL), quantize=quantize, activations="f32")
    np.testing.assert_allclose(
        llm.logits(TOKENS), compute_logits(weights | rounded, TOKENS), atol=1e-4
    )


@pytest.mark.parametrize("options", [{"quantize": "int8"}, {"cache_type": "fp8"}], ids=str)
def test_narrow_activations_and_caches_on_request(tmp_path, options):
    llm = tercet.llm.load(save(tmp_path), **options)
    assert 0.005 < find_error(llm.logits(TOKENS), compute_logits(WEIGHTS, TOKENS)) < 0.08


def pack(fields, bits, order=slice(None)):
    """Along the last dimension."""
    words = fields.reshape(len(fields), -1, 32 // bits)[..., order].astype(np.uint32) % 2**bits
    return (words << np.arange(0, 32, bits, np.uint32)).sum(2, np.uint32).view(np.int32)


def encode(form, bits, seed, rows, depth):
    """Gives a layer's tensors, and the matrix that they stand for."""
    random, half = np.random.default_rng(seed), 2 ** (bits - 1)
    q = random.integers(0, 2 * half, (rows, depth))
    zeros = random.integers(half - 2, half + 2, (rows, depth // 32))
    scales = (random.uniform(0.2, 0.3, zeros.shape) / half).astype(np.float16)
    owners = np.arange(depth, dtype=np.int32) // 32
    owners = random.permutation(owners) if "ordered" in form else owners
    if form.startswith("gptq"):
        stored = zeros.T - ("v2" not in form)
        parts = {
            "qweight": pack(q, bits).T,
            "qzeros": pack(stored, bits),
            "scales": scales.T,
            "g_idx": owners,
        }
    elif form == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        parts = {
            "qweight": pack(q.T, 4, order),
            "qzeros": pack(zeros.T, 4, order),
            "scales": scales.T,
        }
    elif form.startswith("packed"):
        parts = {"weight_packed": pack(q, bits), "weight_scale": scales, "weight_g_idx": owners}
        parts |= {"weight_zero_point": pack(zeros.T, bits).T, "weight_shape": np.array(q.shape)}
    elif form == "channels":
        parts = {"weight": (q - half).astype(np.int8), "weight_scale": scales[:, :1]}
        return parts, (q - half) * scales[:, :1].astype(float)
    else:
        elements, scales = (q - half).astype(ml_dtypes.float8_e4m3fn), scales[::48].astype("f4")
        matrix = elements.astype(float) * scales.repeat(48, 0)[:rows, owners]
        return {"weight": elements, "weight_scale_inv": scales}, matrix
    return parts, (q - zeros[:, owners]) * scales[:, owners].astype(float)


def compressed(form, **weights):
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return {"quant_method": "compressed-tensors", "format": form, "config_groups": groups}


@pytest.mark.parametrize(
    ("form", "bits", "config"),
    [
        (
            "gptq ordered",
            4,
            {"quant_method": "gptq", "bits": 4, "group_size": 32, "desc_act": True},
        ),
        ("gptq v2", 8, {"quant_method": "gptq", "bits": 8, "group_size": 32, "format": "gptq_v2"}),
        ("awq", 4, {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"}),
        (
            "packed ordered",
            4,
            compressed("pack-quantized", num_bits=4, group_size=32, symmetric=False),
        ),
        ("channels", 8, compressed("int-quantized", num_bits=8, strategy="channel")),
        ("fp8", 8, {"quant_method": "fp8", "weight_block_size": [48, 32]}),
    ],
)
def test_published_forms(tmp_path, form, bits, config):
    stored, decoded = (split_into_experts(WEIGHTS, 5) for _ in "ab")
    for seed, name in enumerate([name for name in stored if "proj" in name]):
        parts, decoded[name] = encode(form, bits, seed, *stored.pop(name).shape)
        stored |= {name.removesuffix("weight") + part: value for part, value in parts.items()}
    llm = tercet.llm.load(save(tmp_path, stored, quantization_config=config, **MIXTRAL))
    np.testing.assert_allclose(llm.logits(TOKENS), compute_logits(decoded, TOKENS), atol=1e-4)


def test_the_reference_runs_a_checkpoint(tmp_path):
    (model := tmp_path / "model.gguf").write_bytes(make_small_gguf())
    inputs = [np.int64(each) for each in ([1, 7], [2], [2], [[0]], [1])]
    inputs += [np.float32([0]), np.int64([0]), np.float32([1]), np.int64([0])]
    files = [write_tensor(tmp_path / str(i), value) for i, value in enumerate(inputs)]
    row = np.arange(64) % 32
    logits = run_files(model, files, tmp_path / "out", "--device=reference", "--activations=f32")[0]
    np.testing.assert_allclose(logits, np.full((1, 8), (row @ row * 64) ** 0.5), rtol=1e-5)


def test_the_command_compiles_a_folder_and_donates_its_caches(tmp_path):
    folder = save(tmp_path / "model")
    # As an editor on Windows saves it.
    text = json.dumps(json.loads((folder / "config.json").read_text()), indent=1)
    (folder / "config.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    run("compile", folder, "-o", tmp_path / "model.tct")
    model = tercet.load(tmp_path / "model.tct")
    caches = [np.zeros((3, 2, 128, 16), np.float32) for _ in "kv"]
    sampling = [0.0, 0.0], [0, 0], [1.0, 1.0], [0, 0]
    outputs, traffic = model.measure(
        TOKENS, [5, 21], [5, 16], [[2], [0]], [4, 20], *sampling, *caches
    )
    expected = [compute_logits(WEIGHTS, part)[-1] for part in (TOKENS[:5], TOKENS[5:])]
    np.testing.assert_allclose(outputs["logits"], expected, atol=1e-4)
    assert outputs["keys.0"].numpy().any(axis=(1, 3)).sum(1).tolist() == [16, 0, 5]
    assert traffic.copied_bytes == 0
    with pytest.raises(tercet.Error, match="out of range"):
        model(TOKENS, [21], [21], [[3]], [4, 20], *sampling, *outputs[3:])


def test_an_artifact_is_kept_until_its_checkpoint_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_LLM_CACHE", str(cache := tmp_path / "cache"))
    before = tercet.llm.load(folder := save(tmp_path / "model")).logits(TOKENS)
    (artifact,) = cache.iterdir()
    written = artifact.stat().st_mtime_ns
    tercet.llm.load(folder)
    assert artifact.stat().st_mtime_ns == written
    save(folder, WEIGHTS | {"lm_head.weight": -WEIGHTS["lm_head.weight"]})
    np.testing.assert_array_equal(tercet.llm.load(folder).logits(TOKENS), -before)
    assert not artifact.exists()
