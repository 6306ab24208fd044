"""Decodes with int4 weights of Llama-8B's shape, beside PyTorch under a CUDA graph."""

import statistics
import time

import numpy as np

import tercet
from tercet.llm._language_model import LanguageModel
from tercet.llm._requests import Options

from .llama import BLOCK, Shape, write_checkpoint
from .part import Part, start

FULL = Shape(layers=32, heads=32, groups=8, head=128, hidden=14336, words=128256)
SMALL = Shape(layers=2, heads=4, groups=2, head=16, hidden=96, words=96)
QUANTIZE = f"int4:{BLOCK}"
# Logits have a deviation of 1, and are rounded to bf16.
NEAR_TIE = 1 / 8


def draw_prompt(shape: Shape, length: int) -> list[int]:
    return np.random.default_rng(length).integers(0, shape.words, length).tolist()


def check_tokens(part: Part, shape: Shape) -> None:
    """The CPU must find each token that the device picks to be the likeliest, or nearly so."""
    folder, prompt = write_checkpoint(part.folder / "short", shape), draw_prompt(shape, 40)
    ours, cpu = (tercet.llm.load(folder, each, QUANTIZE) for each in (part.device, "cpu"))
    tokens = list(ours.generate(prompt, max_tokens=12, stop_tokens=[])[0].tokens)
    logits = cpu.logits(prompt + tokens[:-1])[-len(tokens) :]
    np.testing.assert_allclose(logits[range(len(tokens)), tokens], logits.max(1), 0, NEAR_TIE)


def time_steps(llm: LanguageModel, prompt: list[int], count: int) -> tuple[float, float]:
    """Gives the seconds until the first token, and the median of those between the others."""
    request = llm._make_request(prompt, Options(max_tokens=count, stop_tokens=[]))
    times = [time.perf_counter(), *(time.perf_counter() for _ in llm._run([request]))][:-1]
    return times[-count] - times[0], statistics.median(np.diff(times[-count:]))


def main(part: Part) -> None:
    shape, lengths, count = (SMALL, [20], 6) if part.is_small else (FULL, [128, 4096], 64)
    with part.step("two layers agree with the CPU"):
        check_tokens(part, shape._replace(layers=2))
    llm = None
    with part.step("compile") as step:
        folder, began = write_checkpoint(part.folder / "whole", shape), time.monotonic()
        llm = tercet.llm.load(folder, part.device, QUANTIZE)
        step["seconds"] = time.monotonic() - began
    if llm is None:
        return
    seconds = {}
    for keys in lengths:
        with part.step(f"Tercet at {keys} keys") as step:
            step["first_token_seconds"], seconds[keys] = time_steps(
                llm, draw_prompt(shape, keys), count
            )
            step["seconds"] = seconds[keys]
            step["bytes_per_second"] = shape.count_bytes(keys) / seconds[keys]
    for keys in seconds if part.has_peers else ():
        with part.step(f"PyTorch at {keys} keys") as step:
            from ..peers import torch_decoder

            step["seconds"] = torch_decoder.time_step(shape, keys, BLOCK, count)
            step["tercet_speed_ratio"] = step["seconds"] / seconds[keys]
            least = shape.count_bytes(keys) / torch_decoder.find_peak_bandwidth()
            step["tercet_share_of_bandwidth"] = least / seconds[keys]


if __name__ == "__main__":
    with start() as started:
        main(started)
