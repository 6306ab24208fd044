"""Checks Tercet's results against ONNX Runtime's, then compares speed, memory and compile time.

Every ratio is the peer's figure over Tercet's, so more is better. The exit status is 1 if a
result is wrong or a step fails, whatever the ratios are.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from perf.cases import Case, Model
from perf.compilers import compile_with_iree, compile_with_tercet
from perf.engines import Engine, Inputs, OnnxRuntime, Tercet
from perf.models import MODELS
from perf.operators import OPERATORS
from perf.timing import aligned, interleave

TOLERANCE = 1e-4
ROW = "{:<38} {:>11} {:>11} {:>6} {:>10}  {}"


def report(
    name: str, ours: float, theirs: float, unit: str, least: float | None, note: str = ""
) -> None:
    ratio = theirs / ours
    goal = "" if least is None else f"{least:.2f} {'met ' if ratio >= least else 'MISS'}"
    figures = f"{ours:.3f} {unit}", f"{theirs:.3f} {unit}", f"{ratio:.2f}"
    print(ROW.format(name, *figures, goal, note).rstrip(), flush=True)


def check(engines: list[Engine], inputs: list[Inputs]) -> float:
    """The largest absolute difference between the engines' results."""
    largest = 0.0
    results = (engine.run(own) for engine, own in zip(engines, inputs, strict=True))
    for actual, expected in zip(*results, strict=True):
        if actual.shape != expected.shape:
            raise RuntimeError(f"got shape {actual.shape}, expected {expected.shape}")
        difference = float(np.abs(actual - expected).max())
        # Written so that NaN fails too.
        if not difference <= TOLERANCE:
            raise RuntimeError(f"results differ by {difference:.1e}, more than {TOLERANCE:.0e}")
        largest = max(largest, difference)
    return largest


def compare_speed(name: str, case: Case, engines: list[Engine], rounds: int) -> None:
    # Each engine has inputs of its own, since it may update them.
    makers = case.make_inputs, case.make_other_inputs or case.make_inputs
    inputs = [{key: aligned(array) for key, array in make().items()} for make in makers]
    error = "" if case.make_other_inputs else f", error {check(engines, inputs):.1e}"
    calls = [engine.prepare(own) for engine, own in zip(engines, inputs, strict=True)]
    ours, theirs = interleave(calls, rounds)
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    note = f"rounds {min(ratios):.2f}-{max(ratios):.2f}{error}"
    note += ", the peer is Tercet" * isinstance(engines[1], Tercet)
    medians = statistics.median(ours) * 1e3, statistics.median(theirs) * 1e3
    report(name, *medians, "ms", case.least_ratio, note)


def compare_memory(name: str, case: Case, files: list[Path], threads: int) -> None:
    with tempfile.NamedTemporaryFile(suffix=".npz") as archive:
        np.savez(archive.name, allow_pickle=False, **case.make_inputs())
        command = [sys.executable, "-m", "perf.peak_memory"]
        ours, theirs = (
            int(subprocess.check_output([*command, str(file), str(threads), archive.name]))
            for file in files
        )
    report(name, ours / 1e6, theirs / 1e6, "MB", 1)


def list_rows(model: Model) -> list[tuple[str, str, Case]]:
    """Each row's name, what it measures, and on what."""
    rows = [(f"{model.name}/{case.shape}/speed", "speed", case) for case in model.cases]
    if "memory" in model.measures:
        cases = [case for case in model.cases if not case.make_other_inputs]
        rows += [(f"{model.name}/{case.shape}/memory", "memory", case) for case in cases]
    if "compile" in model.measures:
        rows.append((f"{model.name}/compile", "compile", model.cases[0]))
    return rows


def compare_model(model: Model, options: argparse.Namespace, directory: Path) -> bool:
    rows = [row for row in list_rows(model) if re.search(options.filter, row[0])]
    if not rows:
        return True
    source, artifact = model.obtain(directory), directory / "model.tct"
    load = partial(Tercet, threads=options.threads, donates=model.donates)
    try:
        compile_seconds = compile_with_tercet(source, artifact, donates=model.donates)
        ours = load(artifact)
        peer: Engine
        if model.obtain_twin:
            compile_with_tercet(model.obtain_twin(directory), directory / "twin.tct")
            peer = load(directory / "twin.tct")
        else:
            peer = OnnxRuntime(source, options.threads)
    except RuntimeError as error:
        print(f"{model.name}: FAILED: {error}", flush=True)
        return False

    succeeded = True
    for name, measure, case in rows:
        try:
            if measure == "speed":
                other = load(artifact) if case.make_other_inputs else peer
                compare_speed(name, case, [ours, other], options.rounds)
            elif measure == "memory":
                compare_memory(name, case, [artifact, source], options.threads)
            else:
                iree_seconds = compile_with_iree(source, directory)
                report(name, compile_seconds, iree_seconds, "s", 1, "the peer is IREE")
        except (RuntimeError, subprocess.CalledProcessError) as error:
            print(f"{name}: FAILED: {error}", flush=True)
            succeeded = False
    return succeeded


def main() -> int:
    parser = argparse.ArgumentParser(prog="./bazelw run //perf:compare --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for row names")
    parser.add_argument("--list", action="store_true", help="only print the rows' names")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each engine gets")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads must be positive")
    names = [row[0] for model in MODELS + OPERATORS for row in list_rows(model)]
    if not (names := [name for name in names if re.search(options.filter, name)]):
        parser.error(f"no row matches '{options.filter}'; --list shows them")
    if options.list:
        print(*names, sep="\n")
        return 0

    print(subprocess.check_output([os.environ["TERCET"], "devices"], text=True), end="")
    peers = f"ONNX Runtime {version('onnxruntime')}, IREE {version('iree-base-compiler')}"
    print(f"{peers}, {options.threads} threads each\n")
    print(ROW.format("", "Tercet", "peer", "ratio", "goal", "").rstrip(), flush=True)
    with tempfile.TemporaryDirectory() as directory:
        results = [compare_model(model, options, Path(directory)) for model in MODELS + OPERATORS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
