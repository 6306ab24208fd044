"""Runs `tercet tune` on the kernels of Llama-8B's shape, to show where a default is not best."""

import json
import subprocess
import sys

import numpy as np
import onnx

from .models import make_attention, make_matmul
from .part import Part, start

# The weight's bits, then m, n and k.
MATMULS = [
    (4, 1, 4096, 4096),
    (4, 1, 4096, 14336),
    (4, 16, 8192, 8192),
    (16, 4096, 4096, 4096),
    (4, 4096, 4096, 4096),
    (8, 4096, 4096, 4096),
]


def tune(part: Part, name: str, model: onnx.ModelProto, tokens: int) -> None:
    source, tuning = part.folder / "model.onnx", part.folder / "tuning.json"
    with part.step(name) as step:
        onnx.save(model, source)
        options = [f"--device={part.device}", f"--dim=tokens={tokens}", f"--output={tuning}"]
        ended = subprocess.run(
            [sys.executable, "-m", "tercet", "tune", source, *options],
            capture_output=True,
            text=True,
        )
        if ended.returncode:
            raise RuntimeError(ended.stderr)
        step |= {"report": ended.stdout, "tuning": json.loads(tuning.read_text())}


def main(part: Part) -> None:
    random = np.random.default_rng(0)
    for bits, m, n, k in [(4, 16, 64, 128)] if part.is_small else MATMULS:
        if part.has_time():
            model = make_matmul(random, "bfloat16", bits, n, k)
            tune(part, f"{bits} bits, {m}x{n}x{k}", model, m)
    heads, groups, size, tokens = (2, 1, 16, 20) if part.is_small else (32, 8, 128, 4096)
    if part.has_time():
        model = make_attention("bfloat16", heads, groups, size)
        tune(part, f"attention at {tokens} tokens", model, tokens)


if __name__ == "__main__":
    with start() as started:
        main(started)
