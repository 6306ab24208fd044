"""A language model from onnxruntime-genai's builder, beside that engine."""

import argparse
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from perf.harness.cases import Case, Model
from perf.harness.generation import Opener, TercetGenerator, compare_generators
from perf.harness.results import ONNX_RUNTIME, TERCET, Row
from perf.workloads.models import export_with_genai


class GenaiGenerator:
    """For one sequence."""

    def __init__(self, folder: Path, threads: int, _: int, capacity: int) -> None:
        import onnxruntime_genai

        self.library, config = onnxruntime_genai, onnxruntime_genai.Config(str(folder))
        decoder = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": decoder}}))
        self.model = self.library.Model(config)
        options = self.library.GeneratorParams(self.model)
        options.set_search_options(
            max_length=capacity + 1, min_length=capacity + 1, do_sample=False
        )
        self.generator = self.library.Generator(self.model, options)

    def start(self, prompts: Sequence[Sequence[int]]) -> None:
        self.generator.rewind_to(0)
        self.generator.append_tokens(np.array(prompts[0]))
        self.step()

    def step(self) -> None:
        self.generator.generate_next_token()

    def logits(self, tokens: Sequence[int]) -> np.ndarray:
        self.generator.rewind_to(0)
        self.generator.append_tokens(np.array(tokens))
        return self.generator.get_output("logits")[0]


def compare(model: Model, options: argparse.Namespace) -> Iterator[Row]:
    folder = model.obtain(Path()).parent
    openers: dict[str, Opener] = {
        TERCET: partial(TercetGenerator, folder),
        ONNX_RUNTIME: partial(GenaiGenerator, folder),
    }
    return compare_generators(model.name, folder, openers, model.cases, options)


GOALS = {"prefill-128": 1, "decode-128": 1.25, "memory": 1, "perplexity": 0.99}
GENAI_EXPORT = Model(
    "smollm2-135m-genai",
    lambda _: export_with_genai("HuggingFaceTB/SmolLM2-135M-Instruct"),
    [Case(shape, dict, goal) for shape, goal in GOALS.items()],
    own_comparison=compare,
)
