"""What a GPU's driver is asked for while a language model decodes, and how a step fills the GPU."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

from conformance.harness.programs import parse_onnx, run_files
from conformance.harness.tensor_files import write_tensor
from conformance.llm.checkpoints import make_weights, save_folder
from perf.gates.gate import Counts, Gate, build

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


def count_driver_calls(device: str, directory: Path, flags: Sequence[str]) -> Counts:
    """The most in any warm step."""
    folder = save_folder(directory / "model", make_weights(layers=1), num_hidden_layers=1)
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
    steps = [Counter(each.splitlines()) for each in log.split("step\n")[-WARM_STEPS - 1 : -1]]
    return {
        kind: max(
            sum(count for name, count in step.items() if any(part in name for part in parts))
            for step in steps
        )
        for kind, parts in KINDS.items()
    }


# Of a model of 8 billion parameters.
GROUPS, SHARERS, HEAD, KEYS, MULTIPROCESSORS = 8, 4, 128, 4096, 132
ATTENTION = f"""step (float[{GROUPS}, {SHARERS}, T, {HEAD}] q, float16[{GROUPS}, S, {HEAD}] keys,
    float16[{GROUPS}, S, {HEAD}] values) => (y) {{
  k = Cast<to = 1>(keys)
  v = Cast<to = 1>(values)
  scores = Einsum<equation = "ghqd,gkd->ghqk">(q, k)
  shares = Softmax(scores)
  y = Einsum<equation = "ghqk,gkd->ghqd">(shares, v)
}}"""


def measure_attention(directory: Path, flags: Sequence[str]) -> Counts:
    onnx.save(parse_onnx(ATTENTION), model := directory / "model.onnx")
    artifact = build(model, "--target=hopper", "--hopper=ptx", *flags)
    cache = np.ones((GROUPS, KEYS, HEAD), np.float16)
    inputs: list[np.ndarray] = [np.ones((GROUPS, SHARERS, 1, HEAD), np.float32), cache, cache]
    files = [write_tensor(directory / str(i), value) for i, value in enumerate(inputs)]
    with mock.patch.dict(
        os.environ,
        TERCET_SIM_COUNTERS=str(log := directory / "counters"),
        TERCET_SIM_MULTIPROCESSORS=str(MULTIPROCESSORS),
    ):
        (output,) = run_files(artifact, files, directory / "out", "--device=hopper-sim")
    np.testing.assert_allclose(output, 1, rtol=1e-5)
    launches = [json.loads(line) for line in log.read_text().splitlines()]
    read = sum(each["global_reads"]["bytes"] for each in launches)
    return {
        "launches": len(launches),
        "launches of under 128 blocks": sum(each["blocks"] < 128 for each in launches),
        "launches that start late": sum(not each["starts_early"] for each in launches),
        "bytes read, in percent of the cache": -(-100 * read // (2 * cache.nbytes)),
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
    Gate(
        "steps/attention-at-4096-keys",
        measure_attention,
        {
            "key-splitting": ["launches", "bytes read, in percent of the cache"],
            "dependent-launch": ["launches that start late"],
        },
    ),
]
