"""Replays the corpus, fuzzes, and writes each distinct finding as a conformance case.

The exit status is 1 if anything was found.
"""

import argparse
import hashlib
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.oracle.corpus import Trial, keep_smallest, read_log
from fuzz.oracle.engine import Engine, list_inputs

# Past this many in one job, more would most likely be the same again.
MAX_FAILURES = 8


def run_job(engine: Engine, options: argparse.Namespace, work: Path, job: int) -> list[Path]:
    """Starts again after each failure. Jobs share nothing, so a seed repeats its programs."""
    corpus, share = work / f"corpus-{job}", work / f"share-{job}"
    corpus.mkdir()
    share.mkdir()
    for file in list_inputs(options.corpus)[job :: options.jobs]:
        shutil.copy(file, share)
    deadline = time.monotonic() + options.minutes * 60
    failures: list[Path] = []
    while len(failures) < MAX_FAILURES and (left := round(deadline - time.monotonic())) > 0:
        seed = random.Random(f"{options.seed} {job} {len(failures)}").randrange(1, 2**31)
        # A kept input that fails would otherwise stop every attempt.
        kept = [] if failures else [share]
        replayed = sum(len(list_inputs(folder)) for folder in (corpus, *kept))
        runs = options.runs + replayed if options.runs >= 0 else -1
        limits = [f"-seed={seed}", f"-max_total_time={left}", f"-runs={runs}"]
        failing = engine.run(work / f"run-{job}-{len(failures)}", *limits, corpus, *kept)
        if not failing:
            break
        failures.append(failing)
    return failures


def report_findings(engine: Engine, failures: list[Path], folder: Path) -> None:
    seen = set()
    for failing in failures:
        finding = engine.reduce(failing, failing.parent / "case")
        signature = finding.get_signature()
        if signature not in seen:
            seen.add(signature)
            case = folder / hashlib.sha256(signature.encode()).hexdigest()[:8]
            shutil.rmtree(case, ignore_errors=True)
            shutil.copytree(failing.parent / "case", case)
            print(f"{case}: {signature}, {finding.ops} ops\n  {finding.detail}")
    print(f"{len(failures)} failures, {len(seen)} distinct")


def report_reach(trials: list[Trial], seconds: float) -> None:
    """Trials that differ only in their calls count as one program."""
    programs = {trial.program: trial for trial in trials}.values()
    reached: dict[str, Counter[str]] = defaultdict(Counter)
    for program in programs:
        for feature in program.features:
            kind, name = feature.split(":", 1)
            reached[kind][name] += 1
    for kind, counts in sorted(reached.items()):
        print(f"{kind}:", ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    count = max(len(programs), 1)
    discarded = sum(program.discarded for program in programs) / count
    ops, calls = sum(p.ops for p in programs) / count, sum(p.calls for p in programs) / count
    print(
        f"{len(programs)} programs, {len(programs) / seconds:.1f} a second, "
        f"{discarded:.1%} discarded, with {ops:.1f} ops and {calls:.1f} calls on average"
    )


def main() -> int:
    engine = Engine(Path(os.environ["FUZZER"]).absolute(), Path(os.environ["REDUCER"]).absolute())
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:campaign --", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of fuzzing, before reducing")
    parser.add_argument(
        "--runs", type=int, default=-1, help="stops each job after so many new inputs"
    )
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", default=str(random.randrange(2**32)), help="any text")
    parser.add_argument("--corpus", type=Path, default=Path("fuzz-corpus"))
    parser.add_argument("--read-only", action="store_true", help="leaves the corpus as it is")
    parser.add_argument("--findings", type=Path, default=Path("fuzz-findings"))
    parser.add_argument("--device", help="a comma list (default: one of each kind)")
    parser.add_argument("--spread", action="store_true", help="only programs on logical devices")
    parser.add_argument("--step", help="makes half of all steps this one, such as attention")
    parser.add_argument("--graphs", action="store_true", help="interprets, and generates no code")
    options = parser.parse_args()
    if options.graphs and options.device:
        parser.error("--graphs uses no device")
    if options.graphs:
        os.environ["TERCET_FUZZ_GRAPHS"] = "1"
    if options.spread:
        os.environ["TERCET_FUZZ_SPREAD"] = "1"
    if options.step:
        os.environ["TERCET_FUZZ_STEP"] = options.step
        # Inputs then stand for other programs.
        options.read_only = True
    if options.device:
        os.environ["TERCET_TEST_DEVICES"] = options.device
    if options.minutes * 60 < 1 or options.jobs < 1:
        parser.error("it takes at least one second and one job")
    options.corpus.mkdir(parents=True, exist_ok=True)

    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(options.jobs) as pool:
        work, start = Path(name), time.monotonic()
        jobs = [pool.submit(run_job, engine, options, work, job) for job in range(options.jobs)]
        failures = [failing for job in jobs for failing in job.result()]
        seconds = time.monotonic() - start
        trials = [trial for log in sorted(work.glob("run-*/log")) for trial in read_log(log)]
        report_reach(trials, seconds)
        report_findings(engine, failures, options.findings)
        if options.step and not any(f"step:{options.step}" in t.features for t in trials):
            parser.error(f"no program had a step '{options.step}'")
        if not options.read_only:
            keep_smallest(trials, options.corpus)
            print(f"{options.corpus} holds {len(list_inputs(options.corpus))} inputs")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
