"""Replays the corpus, fuzzes, and writes each distinct finding as a conformance case.

The exit status is 1 if anything was found.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.oracle.engine import Engine

# Past this many in one job, more would most likely be the same again.
MAX_FAILURES = 8


def run_job(engine: Engine, options: argparse.Namespace, work: Path, job: int) -> list[Path]:
    """Starts again after each failure. Jobs share nothing, so a seed repeats its programs."""
    corpus, share = work / f"corpus-{job}", work / f"share-{job}"
    corpus.mkdir()
    share.mkdir()
    for file in sorted(filter(Path.is_file, options.corpus.iterdir()))[job :: options.jobs]:
        shutil.copy(file, share)
    deadline = time.monotonic() + options.minutes * 60
    failures: list[Path] = []
    while len(failures) < MAX_FAILURES and (left := round(deadline - time.monotonic())) > 0:
        seed = random.Random(f"{options.seed} {job} {len(failures)}").randrange(1, 2**31)
        limits = [f"-seed={seed}", f"-max_total_time={left}", f"-runs={options.runs}"]
        # A kept input that fails would otherwise stop every attempt.
        kept = [] if failures else [share]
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


def report_reach(work: Path, seconds: float) -> None:
    lines = (line for log in work.glob("run-*/log") for line in log.read_text().splitlines())
    programs = {entry["input"]: entry for entry in map(json.loads, lines)}.values()
    reached: dict[str, Counter[str]] = defaultdict(Counter)
    for program in programs:
        for feature in program["features"]:
            kind, name = feature.split(":", 1)
            reached[kind][name] += 1
    for kind, counts in sorted(reached.items()):
        print(f"{kind}:", ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    discarded = sum(program["discarded"] for program in programs) / max(len(programs), 1)
    rate = len(programs) / seconds
    print(f"{len(programs)} programs, {rate:.1f} a second, {discarded:.1%} discarded")


def keep_corpus(engine: Engine, work: Path, corpus: Path) -> None:
    """Leaves the inputs that reach something which no smaller one does."""
    (smallest := work / "smallest").mkdir()
    engine.run(work / "merge", "-merge=1", smallest, corpus, *work.glob("corpus-*"))
    shutil.copytree(smallest, corpus, dirs_exist_ok=True)
    for file in corpus.iterdir():
        # libFuzzer names an input by its hash. Anything else is not ours to remove.
        is_ours = file.is_file() and file.name == hashlib.sha1(file.read_bytes()).hexdigest()
        if is_ours and not (smallest / file.name).exists():
            file.unlink()
    print(f"{corpus} holds {len(list(corpus.iterdir()))} inputs")


def main() -> int:
    engine = Engine(Path(os.environ["FUZZER"]).absolute(), Path(os.environ["REDUCER"]).absolute())
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:campaign --", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of fuzzing, before reducing")
    parser.add_argument("--runs", type=int, default=-1, help="stops each job after so many inputs")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", default=str(random.randrange(2**32)), help="any text")
    parser.add_argument("--corpus", type=Path, default=Path("fuzz-corpus"))
    parser.add_argument("--read-only", action="store_true", help="leaves the corpus as it is")
    parser.add_argument("--findings", type=Path, default=Path("fuzz-findings"))
    parser.add_argument("--device", help="a comma list (default: one of each kind)")
    parser.add_argument("--spread", action="store_true", help="only programs on logical devices")
    options = parser.parse_args()
    if options.spread:
        os.environ["TERCET_FUZZ_SPREAD"] = "1"
    if options.device:
        os.environ["TERCET_TEST_DEVICES"] = options.device
    os.environ.setdefault("TERCET_VULKAN_VALIDATE", "1")
    if options.minutes * 60 < 1 or options.jobs < 1:
        parser.error("it takes at least one second and one job")
    options.corpus.mkdir(parents=True, exist_ok=True)

    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(options.jobs) as pool:
        work, start = Path(name), time.monotonic()
        jobs = [pool.submit(run_job, engine, options, work, job) for job in range(options.jobs)]
        failures = [failing for job in jobs for failing in job.result()]
        report_reach(work, time.monotonic() - start)
        report_findings(engine, failures, options.findings)
        if not options.read_only:
            keep_corpus(engine, work, options.corpus)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
