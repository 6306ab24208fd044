"""A language model of 1.7 billion weights in int4, beside llama.cpp.

Tercet has onnxruntime-genai's export, and llama.cpp has Q4_0. The two quantise the same checkpoint
differently, so their logits are only required to be alike. llm.py has the close comparison.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import tercet
from perf.harness.cases import Case, Model
from perf.harness.results import LLAMA_CPP, TERCET, Row
from perf.harness.timing import in_new_process, interleave
from perf.peers.llama_engine import LlamaDecoder, convert_to_q4_0
from perf.workloads.llm import QUESTIONS, Sequencer
from perf.workloads.models import export_with_genai

NAME = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TOKENS = np.random.default_rng(0).integers(0, 40000, 1024).tolist()
STEPS = 16
LEAST_CORRELATION = 0.9


def compile_export(path: Path) -> tercet.Model:
    outputs = [each.name for each in onnx.load(path, load_external_data=False).graph.output[1:]]
    return tercet.compile(
        path, donate={x.replace("present", "past_key_values"): x for x in outputs}
    )


class GenaiDecoder:
    def __init__(self, path: Path, threads: int, capacity: int) -> None:
        self.model, self.length = tercet.load(path, threads=threads), 0
        caches = {each.donated_to: each for each in self.model.inputs[2:]}
        self.names = [caches[position + 1].name for position in range(len(caches))]
        _, heads, _, width = caches[1].shape
        assert isinstance(heads, int)
        shape = 1, heads, capacity, width if isinstance(width, int) else 64
        self.caches = [self.model.put(name, np.zeros(shape, "f4")) for name in self.names]

    def feed(self, tokens: Sequence[int]) -> np.ndarray:
        self.length += len(tokens)
        logits, *self.caches = self.model(
            np.array([tokens]),
            np.ones((1, self.length), np.int64),
            **dict(zip(self.names, self.caches, strict=True)),
        )
        return logits.numpy()[0, -1]

    def rewind(self, length: int) -> None:
        self.length = length


def prefill(engine: Sequencer, tokens: Sequence[int]) -> np.ndarray:
    engine.rewind(0)
    return engine.feed(tokens)


def decode(engine: Sequencer, prompt: Sequence[int]) -> None:
    engine.rewind(len(prompt))
    for token in TOKENS[:STEPS]:
        engine.feed([token])


def time_here(files: list[Path], shape: str, threads: int, rounds: int) -> list[list[float]]:
    from examples.llm.text import Text

    kind, length = shape.split("-")
    prompt, capacity = TOKENS[: int(length)], int(length) + 64
    engines = GenaiDecoder(files[0], threads, capacity), LlamaDecoder(files[1], threads, capacity)
    question = Text(NAME).encode(QUESTIONS[0])
    correlation = np.corrcoef([prefill(engine, question) for engine in engines])[0, 1]
    if not correlation >= LEAST_CORRELATION:
        raise RuntimeError(f"the logits' correlation is only {correlation:.2f}")
    if kind == "prefill":
        return interleave([partial(prefill, each, prompt) for each in engines], rounds, runs=1)
    for engine in engines:
        prefill(engine, prompt)
    seconds = interleave([partial(decode, each, prompt) for each in engines], rounds, runs=1)
    return [[each / STEPS for each in times] for times in seconds]


def compare(model: Model, options: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, "model.tct"), convert_to_q4_0(NAME)]
        compile_export(export_with_genai(NAME)).save(files[0])
        for case in model.cases:
            seconds = in_new_process(
                partial(time_here, files, case.shape, options.threads, options.rounds)
            )
            times = [[1e3 * each for each in rounds] for rounds in seconds]
            figures = dict(zip([TERCET, LLAMA_CPP], times, strict=True))
            yield Row(f"{model.name}/{case.shape}", "ms", case.least_ratio, figures)


LARGE_LANGUAGE_MODEL = Model(
    "smollm2-1.7b",
    lambda _: export_with_genai(NAME),
    [
        Case(f"{kind}-{length}", dict, goal)
        for kind, goal in [("prefill", 1.5), ("decode", 1.3)]
        for length in (64, 512)
    ],
    own_comparison=compare,
)
