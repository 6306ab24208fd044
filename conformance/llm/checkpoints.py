"""Small random Llama checkpoints, and their logits by NumPy."""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

Tensors = dict[str, np.ndarray]
VOCABULARY, WIDTH, HIDDEN, HEADS, GROUPS, HEAD = 96, 64, 96, 4, 2, 16
CONFIG: dict[str, Any] = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": GROUPS,
    "num_hidden_layers": 2,
    "max_position_embeddings": 1024,
}
MIXTRAL = {"model_type": "mixtral", "rms_norm_eps": 1e-6, "rope_theta": 1e4, "num_local_experts": 5}
MATRICES = {
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (GROUPS * HEAD, WIDTH),
    "self_attn.v_proj": (GROUPS * HEAD, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (HIDDEN, WIDTH),
    "mlp.up_proj": (HIDDEN, WIDTH),
    "mlp.down_proj": (WIDTH, HIDDEN),
}
TYPE_NAMES = {
    "float32": "F32",
    "float16": "F16",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "int8": "I8",
    "int32": "I32",
    "int64": "I64",
}


def make_weights(layers: int = 2) -> Tensors:
    random = np.random.default_rng(0)

    def draw(*shape: int) -> np.ndarray:
        values = random.standard_normal(shape, np.float32)
        return 1 + values / 8 if len(shape) == 1 else values * np.float32(1.5 / shape[1] ** 0.5)

    weights = {
        "model.embed_tokens.weight": draw(VOCABULARY, WIDTH),
        "model.norm.weight": draw(WIDTH),
        "lm_head.weight": draw(VOCABULARY, WIDTH),
    }
    for prefix in (f"model.layers.{i}" for i in range(layers)):
        weights |= {f"{prefix}.{name}.weight": draw(*shape) for name, shape in MATRICES.items()}
        for name in "input_layernorm", "post_attention_layernorm":
            weights[f"{prefix}.{name}.weight"] = draw(WIDTH)
    return weights


def split_into_experts(weights: Tensors, count: int) -> Tensors:
    """Gives a Mixtral, whose experts are each MLP with its rows turned by so many."""
    random, result = np.random.default_rng(1), {}
    for name, value in weights.items():
        layer, is_mlp, part = name.partition("mlp.")
        if not is_mlp:
            result[name] = value
            continue
        result[f"{layer}mlp.gate.weight"] = random.normal(0, 0.2, (count, WIDTH)).astype(
            value.dtype
        )
        result |= {
            f"{layer}mlp.experts.{i}.{part}": np.roll(value, i * len(part), 0) for i in range(count)
        }
    return result


def draw_tokens(count: int, seed: int = 0) -> list[int]:
    return np.random.default_rng([seed, count]).integers(0, VOCABULARY, count).tolist()


def save_tensors(path: Path, tensors: Tensors) -> None:
    """Nothing is aligned, which the format allows."""
    header, end = {}, 0
    for name, value in tensors.items():
        offsets = [end, end := end + value.nbytes]
        header[name] = {
            "dtype": TYPE_NAMES[value.dtype.name],
            "shape": value.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(value.tobytes() for value in tensors.values())


def save_folder(folder: Path, tensors: Tensors, shards: int = 1, **settings: object) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | settings))
    if shards == 1:
        save_tensors(folder / "model.safetensors", tensors)
        return folder
    places = {name: f"part-{i % shards}.safetensors" for i, name in enumerate(tensors)}
    for file in set(places.values()):
        save_tensors(folder / file, {n: t for n, t in tensors.items() if places[n] == file})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


def make_gguf(
    tensors: Mapping[str, tuple[int, tuple[int, ...], bytes]], **settings: int | str
) -> bytes:
    """A Llama without layers. Each tensor is its type's code, its shape and its data."""

    def pack(text: str) -> bytes:
        return struct.pack("<Q", len(text)) + text.encode()

    sizes = {
        "block_count": 0,
        "embedding_length": WIDTH,
        "feed_forward_length": HIDDEN,
        "attention.head_count": HEADS,
    }
    metadata = {
        "general.architecture": "llama",
        **{f"llama.{k}": v for k, v in sizes.items()},
        **settings,
    }
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), b""
    for key, value in metadata.items():
        is_text = isinstance(value, str)
        header += pack(key) + (
            b"\10\0\0\0" + pack(str(value)) if is_text else struct.pack("<II", 4, value)
        )
    for name, (code, shape, contents) in tensors.items():
        header += pack(name) + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape[::-1], code, len(data)
        )
        data += contents + bytes(-len(contents) % 32)
    return header + bytes(-len(header) % 32) + data


def make_small_gguf(code: int = 8, **settings: int | str) -> bytes:
    embedding = (code, (8, WIDTH), (np.float16(1).tobytes() + bytes(range(32))) * 16)
    gains = (0, (WIDTH,), np.ones(WIDTH, np.float32).tobytes())
    return make_gguf({"output_norm.weight": gains, "token_embd.weight": embedding}, **settings)


def compute_logits(tensors: Tensors, tokens: list[int], window: int = 10**9) -> np.ndarray:
    w = {name.removesuffix(".weight"): value.astype(float) for name, value in tensors.items()}
    ages = np.subtract.outer(places := np.arange(len(tokens)), places)
    turns = np.exp(1j * places[:, None, None] * 1e4 ** -np.linspace(0, 1, HEAD // 2, False))

    def normalize(x: np.ndarray, name: str) -> np.ndarray:
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * w[name]

    def make_heads(x: np.ndarray, name: str) -> np.ndarray:
        heads = (x @ w[name].T).reshape(len(x), -1, HEAD)
        return heads.repeat(HEADS // heads.shape[1], 1)

    def rotate(heads: np.ndarray) -> np.ndarray:
        return (heads[..., : HEAD // 2] + 1j * heads[..., HEAD // 2 :]) * turns

    def apply_mlp(x: np.ndarray, name: str) -> np.ndarray:
        gate, up = (x @ w[f"{name}.{half}_proj"].T for half in ("gate", "up"))
        return (gate / (1 + np.exp(-gate)) * up) @ w[name + ".down_proj"].T

    x, layer = w["model.embed_tokens"][tokens], 0
    while (prefix := f"model.layers.{layer}.") + "input_layernorm" in w:
        y = normalize(x, prefix + "input_layernorm")
        q, k, v = (make_heads(y, f"{prefix}self_attn.{name}_proj") for name in "qkv")
        scores = np.einsum("mhd,nhd->hmn", rotate(q), rotate(k).conj()).real / HEAD**0.5
        odds = np.exp(scores) * (ages >= 0) * (ages < window)
        mixed = np.einsum("hmn,nhd->mhd", odds / odds.sum(2, keepdims=True), v)
        x = x + mixed.reshape(x.shape) @ w[prefix + "self_attn.o_proj"].T
        y = normalize(x, prefix + "post_attention_layernorm")
        if (router := w.get(prefix + "mlp.gate")) is None:
            x = x + apply_mlp(y, prefix + "mlp")
        else:
            odds = np.exp(y @ router.T)
            odds *= odds >= np.sort(odds)[:, -2:-1]
            for i, shares in enumerate(odds.T / odds.sum(1)):
                x = x + shares[:, None] * apply_mlp(y, f"{prefix}mlp.experts.{i}")
        layer += 1
    return normalize(x, "model.norm") @ w["lm_head"].T
