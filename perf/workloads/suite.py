"""The timed suite's models, and the choice among them."""

import argparse
import os
import re
from dataclasses import replace

from perf.harness.cases import Model
from perf.workloads.algorithms import ALGORITHMS
from perf.workloads.matmuls import MATMULS
from perf.workloads.models import MODELS
from perf.workloads.operators import OPERATORS

SUITE = MODELS + MATMULS + OPERATORS + ALGORITHMS


def parse_options(
    parser: argparse.ArgumentParser, suite: list[Model], rounds: int
) -> argparse.Namespace:
    """Gives `models`, cut down to the chosen cases, and keeps the process to `threads` CPUs."""
    cpus = sorted(os.sched_getaffinity(0))
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for case names")
    parser.add_argument("--list", action="store_true", help="only print the cases' names")
    parser.add_argument("--rounds", type=int, default=rounds, help="turns that each engine gets")
    parser.add_argument("--threads", type=int, default=len(cpus))
    options = parser.parse_args()
    if options.rounds < 2 or not 1 <= options.threads <= len(cpus):
        parser.error(f"it takes at least 2 rounds, and 1 to {len(cpus)} threads")

    def choose(model: Model) -> Model:
        cases = [c for c in model.cases if re.search(options.filter, f"{model.name}/{c.shape}")]
        return replace(model, cases=cases)

    options.models = [model for model in map(choose, suite) if model.cases]
    if not options.models:
        parser.error(f"no case matches '{options.filter}'; --list shows them")
    if options.list:
        print(*(f"{m.name}/{case.shape}" for m in options.models for case in m.cases), sep="\n")
        parser.exit()
    os.sched_setaffinity(0, cpus[: options.threads])
    return options
