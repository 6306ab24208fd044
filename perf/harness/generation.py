"""Times the generation of tokens, and measures its memory, for any engine."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

import tercet
from perf.harness.cases import Case
from perf.harness.peak_memory import read_status
from perf.harness.results import Row
from perf.harness.timing import in_new_process, interleave
from tercet.llm._requests import Options, Request

STEPS = 16
# What a sequence may grow by while it is timed.
ROOM = 512


class Generator(Protocol):
    """Takes the likeliest tokens."""

    def start(self, prompts: Sequence[Sequence[int]]) -> None:
        """Drops the earlier sequences, and finds the first token of each of these."""

    def step(self) -> None:
        """Adds a token to each sequence."""

    def logits(self, tokens: Sequence[int]) -> np.ndarray: ...


# Is given the threads, the sequences, and the most tokens in one.
Opener = Callable[[int, int, int], Generator]


class TercetGenerator:
    """Goes through the engine that `generate` and the server use."""

    def __init__(self, path: Path, threads: int, *_: int, invariant: bool = True) -> None:
        self.llm = tercet.llm.load(path, threads=threads, invariant=invariant)
        self.requests: list[Request] = []

    def start(self, prompts: Sequence[Sequence[int]]) -> None:
        for request in self.requests:
            request.is_cancelled = True
        options = Options(max_tokens=ROOM, stop_tokens=[])
        self.requests = [self.llm._make_request(prompt, options) for prompt in prompts]
        for request in self.requests:
            self.llm._engine.submit(request)
        while any(len(each.tokens) == each.prompt_length for each in self.requests):
            self.step()

    def step(self) -> None:
        self.llm._engine.step()
        if any(each.reason for each in self.requests):
            raise RuntimeError("a sequence has ended while it was timed")

    def logits(self, tokens: Sequence[int]) -> np.ndarray:
        return self.llm.logits(tokens)


def make_prompts(text: list[int], count: int, length: int, turn: int = 0) -> list[list[int]]:
    """No two start alike, also in other turns, so that no engine can reuse a prefix."""
    return [[100 + turn * count + i, *text[i * length :][: length - 1]] for i in range(count)]


def time_here(
    openers: list[Opener], text: list[int], shape: str, options: argparse.Namespace
) -> list[list[float]]:
    """A shape is `prefill-LENGTH` or `decode-LENGTH`, with an optional `xSEQUENCES`."""
    kind, sizes = shape.split("-")
    length, count, *_ = map(int, f"{sizes}x1".split("x"))
    engines = [each(options.threads, count, length + ROOM) for each in openers]
    turns = iter(range(10**6))

    def prefill(engine: Generator) -> None:
        engine.start(make_prompts(text, count, length, next(turns)))

    def decode(engine: Generator) -> None:
        for _ in range(STEPS):
            engine.step()

    for engine in engines:
        engine.start(make_prompts(text, count, length, 1000))
    work, steps = (prefill, 1) if kind == "prefill" else (decode, STEPS)
    seconds = interleave([partial(work, each) for each in engines], options.rounds, runs=1)
    return [[1e3 * each / steps for each in times] for times in seconds]


def measure_memory_here(opener: Opener, text: list[int], threads: int) -> float:
    before = read_status("VmRSS")
    engine = opener(threads, 1, 512 + 4 * STEPS)
    engine.start(make_prompts(text, 1, 512))
    for _ in range(2 * STEPS):
        engine.step()
    return (read_status("VmHWM") - before) / 1e6


def find_perplexity_here(opener: Opener, text: list[int], threads: int) -> float:
    """As llama.cpp measures it: over the second half of each run of 512 tokens."""
    engine, losses = opener(threads, 1, 512), []
    for tokens in np.reshape(text[: 8 * 512], (-1, 512)):
        logits = engine.logits(tokens.tolist())[256:-1].astype(float)
        chosen = np.take_along_axis(logits, tokens[257:, None], 1)[:, 0]
        losses.append(np.logaddexp.reduce(logits, 1) - chosen)
    return float(np.exp(np.mean(losses)))


def read_text_here(path: Path) -> list[int]:
    """Python's own reference manual. Loading also leaves the artifact in the cache."""
    from pydoc_data.topics import topics

    return tercet.llm.load(path).encode(topics["specialnames"])


def compare_generators(
    name: str,
    path: Path,
    openers: dict[str, Opener],
    cases: list[Case],
    options: argparse.Namespace,
) -> Iterator[Row]:
    """Beside the timed shapes, there are `memory` and `perplexity`."""
    text = in_new_process(partial(read_text_here, path))
    measures = {"memory": (measure_memory_here, "MB"), "perplexity": (find_perplexity_here, "")}
    for case in cases:
        if case.shape in measures:
            measure, unit = measures[case.shape]
            figures = [
                [in_new_process(partial(measure, each, text, options.threads))]
                for each in openers.values()
            ]
        else:
            settings = argparse.Namespace(threads=options.threads, rounds=options.rounds)
            work = partial(time_here, list(openers.values()), text, case.shape, settings)
            figures, unit = in_new_process(work), "ms"
        by_engine = dict(zip(openers, figures, strict=True))
        yield Row(f"{name}/{case.shape}", unit, case.least_ratio, by_engine)
