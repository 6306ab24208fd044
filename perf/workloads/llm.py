"""A quantised language model beside ONNX Runtime: the same tokens, then speed and memory.

Each gets the export that suits it, of the same weights. ONNX Runtime would copy a cache of fixed
capacity in each step, so it has the one that concatenates.
"""

import argparse
import importlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx

import tercet
from examples.llm.decoder import FIRST_CACHE, Decoder, compile_model
from examples.llm.files import MODEL, obtain_model
from perf.harness.cases import Case, Model
from perf.harness.peak_memory import read_status
from perf.harness.results import ONNX_RUNTIME, TERCET, Row
from perf.harness.timing import in_new_process, interleave
from perf.peers.engines import OnnxRuntime

QUESTIONS = [
    "What is the capital of France?",
    "Write a short poem about the sea.",
    "Explain in simple words how a compiler works.",
    "List three uses of matrix multiplication.",
    "Write a Python function that reverses a string.",
]
TOKENS = 64
PROMPT = np.random.default_rng(0).integers(0, 40000, 128).tolist()
# Logits reach 30, and are sums over 30 layers in f32.
TOLERANCE = 1e-3


class Sequencer(Protocol):
    def feed(self, tokens: Sequence[int]) -> np.ndarray: ...
    def rewind(self, length: int) -> None: ...


class OnnxRuntimeDecoder:
    def __init__(self, path: Path, threads: int) -> None:
        self.session = OnnxRuntime(path, threads).session
        inputs = self.session.get_inputs()
        self.names = [each.name for each in inputs]
        self.caches = [np.zeros((1, c.shape[1], 0, c.shape[3]), "f4") for c in inputs[FIRST_CACHE:]]

    def feed(self, tokens: Sequence[int]) -> np.ndarray:
        start = self.caches[0].shape[2]
        positions = np.arange(start, start + len(tokens))[None]
        mask = np.ones((1, start + len(tokens)), np.int64)
        inputs = [np.array([tokens]), positions, mask, *self.caches]
        logits, *self.caches = self.session.run(None, dict(zip(self.names, inputs, strict=True)))
        return logits[0]

    def rewind(self, length: int) -> None:
        self.caches = [np.ascontiguousarray(cache[:, :, :length]) for cache in self.caches]


def load(path: Path, threads: int) -> Sequencer:
    if path.suffix == ".onnx":
        return OnnxRuntimeDecoder(path, threads)
    return Decoder(tercet.load(path, threads=threads), len(PROMPT) + TOKENS)


def decode(engine: Sequencer, prompt: Sequence[int], forced: Sequence[int] = ()) -> np.ndarray:
    """The logits of each step. The token that is fed is the best, unless it is `forced`."""
    engine.rewind(0)
    logits = [engine.feed(prompt)]
    for step in range(TOKENS - 1):
        logits.append(engine.feed([forced[step] if forced else int(logits[-1].argmax())]))
    return np.array(logits)


def check(files: list[Path], exact: Path, threads: int) -> float:
    """Gives the largest difference of logits. Both are fed the tokens that `exact` chooses.

    Where those are also Tercet's best, its own greedy decoding gives them. With int8 activations
    one rounding that falls the other way changes all that follows, so there both engines' logits
    are held against the f32 ones instead.
    """
    from examples.llm.text import Text

    text, judge, (ours, theirs) = (
        Text(MODEL),
        load(exact, threads),
        (load(f, threads) for f in files),
    )
    largest, others = 0.0, 0
    for prompt in map(text.encode, QUESTIONS):
        expected = decode(judge, prompt)
        tokens = expected.argmax(1).tolist()
        actual = decode(ours, prompt, tokens)
        peer = expected if files[1] == exact else decode(theirs, prompt, tokens)
        difference = float(np.abs(actual - peer).max())
        error, allowed = difference, TOLERANCE
        if files[1] != exact:
            error, allowed = float((actual - expected).std()), 1.25 * float((peer - expected).std())
        if not error <= allowed:
            raise RuntimeError(f"logits are off by {error:.1e}, more than {allowed:.1e}")
        largest, others = max(largest, difference), others + int((actual.argmax(1) != tokens).sum())
    print(f"  {others} of {len(QUESTIONS) * TOKENS} tokens are not ONNX Runtime's in f32")
    return largest


def prefill(engine: Sequencer) -> None:
    engine.rewind(0)
    engine.feed(PROMPT)


def step(engine: Sequencer) -> None:
    engine.rewind(len(PROMPT))
    for token in PROMPT[:TOKENS]:
        engine.feed([token])


def time_here(
    files: list[Path], work: Callable[[Sequencer], None], threads: int, rounds: int
) -> list[list[float]]:
    engines = [load(file, threads) for file in files]
    for engine in engines:
        prefill(engine)
    return interleave([partial(work, engine) for engine in engines], rounds)


def measure_memory_here(file: Path, threads: int) -> float:
    # Neither library's own import counts.
    importlib.import_module("onnxruntime")
    before = read_status("VmRSS")
    engine = load(file, threads)
    prefill(engine)
    step(engine)
    return (read_status("VmHWM") - before) / 1e6


def with_int8_activations(source: Path, path: Path) -> Path:
    """What the quantiser's `accuracy_level` does, without another export."""
    model = onnx.load(source)
    for node in model.graph.node:
        if node.op_type == "MatMulNBits":
            node.attribute.append(onnx.helper.make_attribute("accuracy_level", 4))
    onnx.save(model, path)
    return path


def compare(model: Model, options: argparse.Namespace, *, int8: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        source, exact = (obtain_model(MODEL, cache) for cache in ("scatter", "concat"))
        files = [Path(directory, "model.tct"), exact]
        if int8:
            source = with_int8_activations(source, Path(directory, "scatter.onnx"))
            files[1] = with_int8_activations(exact, Path(directory, "concat.onnx"))
        compile_model(source).save(files[0])
        difference = in_new_process(partial(check, files, exact, options.threads))
        for case in model.cases:
            work, count = (prefill, 1) if case.shape.startswith("prefill") else (step, TOKENS)
            seconds = in_new_process(
                partial(time_here, files, work, options.threads, options.rounds)
            )
            times = [[1e3 * each / count for each in rounds] for rounds in seconds]
            figures = dict(zip([TERCET, ONNX_RUNTIME], times, strict=True))
            yield Row(f"{model.name}/{case.shape}", "ms", case.least_ratio, figures, {}, difference)
        sizes = [[in_new_process(partial(measure_memory_here, f, options.threads))] for f in files]
        yield Row(model.name, "MB", 1, dict(zip([TERCET, ONNX_RUNTIME], sizes, strict=True)))


LANGUAGE_MODELS = [
    Model(
        name,
        lambda _: obtain_model(MODEL, "scatter"),
        [Case(f"prefill-{len(PROMPT)}", dict, 1), Case("decode", dict, 1.25)],
        own_comparison=partial(compare, int8=int8),
    )
    for name, int8 in [("smollm2-int4", False), ("smollm2-int4-int8", True)]
]
