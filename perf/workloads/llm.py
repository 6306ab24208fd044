"""Language models beside llama.cpp, on the same GGUF files."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from perf.harness.cases import Case, Model
from perf.harness.generation import Opener, TercetGenerator, compare_generators
from perf.harness.results import LLAMA_CPP, TERCET, Row
from perf.harness.timing import in_new_process
from perf.peers.llama_engine import LlamaGenerator, convert

DENSE, EXPERTS = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"
DENSE_GOALS = {"prefill-512": 1.5, "decode-512": 1.3, "decode-128x16": 1.5, "decode-4000": 1.2}
EXPERTS_GOALS = {"prefill-512": 1.5, "decode-512": 1.2, "decode-128x16": 1.5}


def obtain(name: str, kind: str, _: Path) -> Path:
    return in_new_process(partial(convert, name, kind))


def compare(model: Model, options: argparse.Namespace) -> Iterator[Row]:
    path = model.obtain(Path())
    openers: dict[str, Opener] = {
        TERCET: partial(TercetGenerator, path),
        LLAMA_CPP: partial(LlamaGenerator, path),
    }
    return compare_generators(model.name, path, openers, model.cases, options)


LANGUAGE_MODELS = [
    Model(
        f"{short}-{kind}",
        partial(obtain, name, kind),
        [
            Case(shape, dict, goal)
            for shape, goal in (goals | {"memory": 1, "perplexity": 0.99}).items()
        ],
        own_comparison=compare,
    )
    for short, name, goals in [
        ("smollm2-1.7b", DENSE, DENSE_GOALS),
        ("granite-1b", EXPERTS, EXPERTS_GOALS),
    ]
    for kind in ("Q4_0", "Q4_K_M")
]
