"""What a GPU's driver is asked for while a language model decodes, and how a step fills the GPU."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np

from conformance.llm.checkpoints import make_weights, save_folder
from perf.gates.gate import Counts, Gate, build
from perf.gates.simulated import HOPPER, build_onnx, simulate, to_percent

# The last steps are warm, and the cache grows into its second page among them.
DECODE = """
import sys, tercet
from tercet.llm._requests import Options
llm = tercet.llm.load(sys.argv[1], sys.argv[2], quantize="int4", flags=sys.argv[3:])
llm._engine.submit(llm._make_request([1] * 120, Options(max_tokens=14, stop_tokens=[])))
for _ in range(14):
    print("step", file=sys.stderr, flush=True)
    llm._engine.step()
print("step", file=sys.stderr, flush=True)
"""
WARM_STEPS = 8
# Parts of the names of the drivers' functions.
KINDS = {
    "driver calls": [""],
    "host waits": ["Synchronize", "Wait"],
    "allocations": ["Alloc"],
    "recordings": ["cuGraphInstantiate", "vkBeginCommandBuffer"],
}


def log_steps(
    device: str, layers: int, directory: Path, flags: Sequence[str]
) -> list[Counter[str]]:
    """The driver's calls in each warm step."""
    folder = save_folder(directory / str(layers), make_weights(layers), num_hidden_layers=layers)
    log = subprocess.run(
        [sys.executable, "-c", DECODE, folder, device, "--hopper=ptx", "--vulkan=local", *flags],
        env=os.environ
        | {
            "TERCET_LOG_DRIVER_CALLS": "1",
            "TERCET_LLM_CACHE": str(directory),
            "PYTHONPATH": os.pathsep.join(sys.path),
        },
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    return [Counter(each.splitlines()) for each in log.split("step\n")[-WARM_STEPS - 1 : -1]]


def find_most(steps: Sequence[Counter[str]], parts: Sequence[str]) -> int:
    return max(
        sum(count for name, count in step.items() if any(part in name for part in parts))
        for step in steps
    )


def count_driver_calls(device: str, directory: Path, flags: Sequence[str]) -> Counts:
    steps = log_steps(device, 1, directory, flags)
    return {kind: find_most(steps, parts) for kind, parts in KINDS.items()}


def count_launches(device: str, directory: Path, flags: Sequence[str]) -> Counts:
    """Without replay, each is a call of the driver. On Hopper, a copy counts as one."""
    fewer, more = (
        find_most(
            log_steps(device, layers, directory, [*flags, "--disable=replay"]),
            ["cuLaunch", "cuMemcpyDtoD", "vkCmdDispatch"],
        )
        for layers in (2, 3)
    )
    return {"launches for each layer": more - fewer}


# Of a model of 8 billion parameters.
GROUPS, SHARERS, HEAD, KEYS, WIDTH, HIDDEN, WORDS = 8, 4, 128, 4096, 4096, 14336, 128256
LAYERS = 32
ATTENTION = f"""step (float[{GROUPS}, {SHARERS}, T, {HEAD}] q, float16[{GROUPS}, S, {HEAD}] keys,
    float16[{GROUPS}, S, {HEAD}] values) => (y) {{
  k = Cast<to = 1>(keys)
  v = Cast<to = 1>(values)
  scores = Einsum<equation = "ghqd,gkd->ghqk">(q, k)
  shares = Softmax(scores)
  y = Einsum<equation = "ghqk,gkd->ghqd">(shares, v)
}}"""


def measure_attention(directory: Path, flags: Sequence[str]) -> Counts:
    artifact = build_onnx(directory, ATTENTION, flags)
    cache = np.ones((GROUPS, KEYS, HEAD), np.float16)
    inputs: list[np.ndarray] = [np.ones((GROUPS, SHARERS, 1, HEAD), np.float32), cache, cache]
    (output,), launches = simulate(artifact, inputs)
    np.testing.assert_allclose(output, 1, rtol=1e-5)
    read = sum(each["global_reads"]["bytes"] for each in launches)
    return {
        "launches": len(launches),
        "launches of under 128 blocks": sum(each["blocks"] < 128 for each in launches),
        "launches that start late": sum(not each["starts_early"] for each in launches),
        "bytes read, in percent of the cache": to_percent(read, 2 * cache.nbytes),
    }


def measure_layer(directory: Path, flags: Sequence[str]) -> Counts:
    """One layer stands for all, and the vocabulary is just large enough to fill the GPU."""
    words, page, bf16 = 2048, 128, ml_dtypes.bfloat16
    sizes = {"embed": (words, WIDTH), "lm_head": (words, WIDTH), "norm": (WIDTH,)}
    sizes |= dict.fromkeys(["q_proj", "o_proj"], (WIDTH, WIDTH))
    sizes |= dict.fromkeys(["k_proj", "v_proj"], (GROUPS * HEAD, WIDTH))
    sizes |= {"gate": (HIDDEN, WIDTH), "up": (HIDDEN, WIDTH), "down": (WIDTH, HIDDEN)}
    weights = {
        name: np.resize(small.astype(bf16).ravel()[:1021], size)
        for name, small in make_weights(layers=1).items()
        for part, size in sizes.items()
        if part in name
    }
    folder = save_folder(
        directory / "model",
        weights,
        vocab_size=words,
        hidden_size=WIDTH,
        intermediate_size=HIDDEN,
        num_attention_heads=GROUPS * SHARERS,
        num_key_value_heads=GROUPS,
        num_hidden_layers=1,
        max_position_embeddings=KEYS,
    )
    artifact = build(folder, "--quantize=int4", *HOPPER, *flags)
    cache = np.zeros((KEYS // page, GROUPS, page, HEAD), bf16)
    batch = [np.array(each) for each in ([1], [1], [KEYS], [range(KEYS // page)], [0])]
    sampling = [np.zeros(1, np.float32), np.array([0]), np.ones(1, np.float32), np.array([0])]
    _, launches = simulate(artifact, [*batch, *sampling, cache, cache])
    *layer, _ = large = [each for each in launches if each["fetched_bytes"] > 1 << 20]
    fetched = sum(each["fetched_bytes"] for each in launches + (LAYERS - 1) * layer)
    # Each 32 elements have a scale of 16 bits.
    element = (4 + 16 / 32) / 8
    projections = element * sum(each.size for name, each in weights.items() if "proj" in name)
    needed = LAYERS * (projections + 2 * cache.nbytes) + element * words * WIDTH
    return {
        "launches that read over 1 MiB": len(large),
        "of those, with under 128 blocks": sum(each["blocks"] < 128 for each in large),
        "bytes fetched by a step, in percent of weights and cache": to_percent(fetched, needed),
    }


def measure_argmax(directory: Path, flags: Sequence[str]) -> Counts:
    text = f"g (float[B, {WORDS}] x) => (y) {{ y = ArgMax<axis = 1>(x) }}"
    logits = np.zeros((1, WORDS), np.float32)
    logits[0, [70001, 90000]] = 1
    (found,), launches = simulate(build_onnx(directory, text, flags), [logits])
    assert found == 70001
    return {
        "most KiB that a block fetches": max(
            each["fetched_bytes"] // each["blocks"] >> 10 for each in launches
        )
    }


GATES = [
    *(
        Gate(
            f"steps/decoding-on-{device}",
            partial(count_driver_calls, device),
            {"replay": ["driver calls", "host waits"]},
        )
        for device in ("hopper-sim", "vulkan")
    ),
    *(
        Gate(
            f"steps/layer-on-{device}",
            partial(count_launches, device),
            {name: ["launches for each layer"] for name in ["launch-fusion", "last-block"]},
        )
        for device in ("hopper-sim", "vulkan")
    ),
    Gate("steps/layer-of-8b", measure_layer, {"matvec": ["launches that read over 1 MiB"]}),
    Gate("steps/argmax", measure_argmax, {"split-reduction": ["most KiB that a block fetches"]}),
    Gate(
        "steps/attention-at-4096-keys",
        measure_attention,
        {
            "key-splitting": ["launches", "bytes read, in percent of the cache"],
            "last-block": ["launches"],
            "dependent-launch": ["launches that start late"],
        },
    ),
]
