"""What passes between the devices of a decoder in one step. docs/devices.md has the formula."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from conformance.harness.programs import run_files, tercet
from conformance.harness.tensor_files import write_tensor
from conformance.llm.checkpoints import make_weights, save_folder
from perf.gates.gate import Counts, Gate

WIDTH, HEADS, LAYERS, PAGES = 256, 8, 2, 16


def predict(devices: int) -> tuple[int, int]:
    """The messages and the bytes. The vocabulary is as large as the width."""
    others = devices - 1
    sums = 2 * LAYERS * devices * others
    # More than 4 devices take two rounds, of parts of a row.
    messages, rows = (sums, sums) if devices <= 4 else (2 * sums, 2 * sums // devices)
    indices = 8 + 16 + 8 * PAGES + 8
    return messages + 6 * others, 4 * WIDTH * (rows + others) + others * (
        4 * WIDTH // devices + indices
    )


def list_transfers(artifact: Path, length: int) -> list[tuple[int, int]]:
    """The source and the bytes of each, in a step after that many tokens."""
    (directory := artifact.parent / str(length)).mkdir()
    inputs = [np.array(each) for each in ([1], [1], [length], [range(PAGES)], [0])]
    inputs += [np.zeros(1, np.float32), np.array([0]), np.ones(1, np.float32), np.array([0])]
    for cache in json.loads(tercet("inspect", artifact, "--json"))["inputs"][len(inputs) :]:
        inputs.append(np.zeros((PAGES, *cache["shape"][1:]), np.float32))
    files = [write_tensor(directory / str(i), value) for i, value in enumerate(inputs)]
    run_files(artifact, files, directory / "out", f"--trace={directory}/trace")
    events = json.loads((directory / "trace").read_text())["traceEvents"]
    transfers = [each for each in events if each["name"].startswith("transfer")]
    return [(int(each["name"].split()[1]), each["args"]["bytes"]) for each in transfers]


def measure(devices: int, directory: Path, flags: Sequence[str]) -> Counts:
    weights = {
        name: np.resize(small, [WIDTH] * small.ndim) for name, small in make_weights(LAYERS).items()
    }
    sizes = dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], WIDTH)
    sizes |= dict.fromkeys(["num_attention_heads", "num_key_value_heads"], HEADS)
    folder = save_folder(directory / "model", weights, 1, max_position_embeddings=4096, **sizes)
    split = "--split=tensor", "--device=" + ",".join(["cpu"] * devices)
    tercet("compile", folder, "-o", artifact := directory / "model.tct", *split, *flags)
    short, long = (list_transfers(artifact, length) for length in (10, 2000))
    messages, size = predict(devices)
    sent = np.bincount(*np.transpose(short)).astype(int).tolist()
    return {
        "messages": len(short),
        "bytes": sum(sent),
        "bytes that the busiest device sends": max(sent),
        "messages beyond the formula": len(short) - messages,
        "bytes beyond the formula": sum(sent) - size,
        "bytes that a long context adds": sum(each for _, each in long) - sum(sent),
    }


GUARDED = {
    2: {"shard-propagation": ["bytes"]},
    8: {"collectives": ["bytes that the busiest device sends"]},
}
GATES = [
    Gate(
        f"splits/step-on-{devices}",
        partial(measure, devices),
        GUARDED.get(devices, {}),
    )
    for devices in (2, 4, 8)
]
