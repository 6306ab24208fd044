"""Matmuls and attention at random sizes, most of them too large for the simulator.

Each is held to the reference. It is then called with changing token counts, and a call that is
replayed must give the bits that it gave at first. TERCET_SURVEY_SEED repeats a run.
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx

import tercet

from .models import TYPES, draw_inputs, make_attention, make_matmul
from .part import Part, Step, start

OPTIONAL = [
    "dependent-launch",
    "last-block",
    "matvec",
    "tma-store",
    "weight-packing",
    "mask-skipping",
]


def draw_size(draws: np.random.Generator, most: int, unit: int = 1) -> int:
    """As many have few digits as have many."""
    return unit * int(np.exp(draws.uniform(0, np.log(most / unit + 1))))


def draw_model(draws: np.random.Generator, element: str, most: int, step: Step) -> onnx.ModelProto:
    if draws.random() < 0.6:
        bits, block = int(draws.choice([4, 8, 16])), int(draws.choice([32, 64, 128]))
        n, k = (draw_size(draws, 4 * most, int(draws.choice([1, 8, 64, 64]))) for _ in "nk")
        step["matmul"] = {"bits": bits, "n": n, "k": k, "block": block}
        return make_matmul(draws, element, bits, n, k, block)
    groups, sharers, size = draw_size(draws, 3), draw_size(draws, 4), draw_size(draws, 256, 16)
    step["attention"] = {"heads": groups * sharers, "groups": groups, "size": size}
    return make_attention(element, groups * sharers, groups, size)


def try_one(part: Part, seed: int, step: Step) -> None:
    draws, most = np.random.default_rng(seed), 40 if part.is_small else 2048
    element = step["element"] = str(draws.choice(list(TYPES)))
    source = draw_model(draws, element, most, step)
    flags = step["flags"] = [f"--disable={name}" for name in OPTIONAL if draws.random() < 0.1]
    counts = step["tokens"] = [draw_size(draws, most) for _ in range(3)]
    calls = [draw_inputs(draws, source, element, tokens) for tokens in counts]
    model = tercet.compile(source, device=part.device, flags=flags)
    first = [model(*inputs)[0].numpy().tobytes() for inputs in calls]
    for i in draws.integers(0, len(calls), 4 if part.is_small else 40):
        if model(*calls[i])[0].numpy().tobytes() != first[i]:
            raise AssertionError(f"a second call with {counts[i]} tokens gave other bits")
    tercet.check(source, calls[0], devices=part.device, flags=flags)


def main(part: Part) -> None:
    first = int(os.environ.get("TERCET_SURVEY_SEED", random.randrange(2**32)))

    def work(seed: int) -> None:
        if part.has_time():
            with part.step(f"seed {seed}") as step:
                try_one(part, seed, step)

    # Most of the time goes to the compiler and the reference.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(work, range(first, first + (6 if part.is_small else 2000))))


if __name__ == "__main__":
    with start() as started:
        main(started)
