"""Holds random forms of every imported operator to ONNX Runtime, and their rounding to f64.

The exit status is 1 if Tercet gives other results, is much less accurate, or refuses a valid node.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fuzz.onnx.accuracy import PROBLEMS, try_accuracy
from fuzz.onnx.draw import RECIPES
from fuzz.onnx.oracles import Oracles
from fuzz.onnx.subject import write_case
from fuzz.onnx.trials import Outcome, order_forms, try_form

# One trial in so many is of accuracy.
ACCURACY_EVERY = 12


def run_trials(options: argparse.Namespace) -> Iterator[tuple[str, Outcome]]:
    """Gives what each trial was about, and how it ended."""
    operators = [name for name in RECIPES if options.filter in name]
    problems = [pose for pose in PROBLEMS if options.filter in f"accuracy-{pose.__name__}"]
    rng, oracles = random.Random(options.seed), Oracles()
    forms, poses = order_forms(operators, rng), itertools.cycle(problems)
    for run in itertools.count() if operators or problems else []:
        seed, device = f"{options.seed} {run}", rng.choice(options.device.split(","))
        if problems and (run % ACCURACY_EVERY == 0 or not operators):
            # Software GPUs are too slow for the longest.
            pose, elements = next(poses), 2 ** rng.randint(15, 24 if device == "cpu" else 18)
            yield f"accuracy-{pose.__name__}", try_accuracy(pose, seed, elements, device, oracles)
        else:
            form = next(forms)
            about = f"{form.operator}-{form.schema.since_version}"
            yield about, try_form(form, seed, device, oracles)


def unpack_command(wheel: Path, directory: str) -> str:
    with zipfile.ZipFile(wheel) as archive:
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, directory), entry.external_attr >> 16 & 0o777)
    return f"{directory}/tercet/bin/tercet"


def run_campaign(options: argparse.Namespace) -> int:
    print(f"seed {options.seed}", flush=True)
    deadline = time.monotonic() + options.minutes * 60
    judges, found = Counter[str](), Counter[str]()
    for about, outcome in itertools.islice(run_trials(options), options.runs):
        judges[outcome.judge] += 1
        if outcome.model is None and options.verbose:
            print(f"{about}: no oracle: {outcome.fault}", flush=True)
        elif outcome.model and outcome.fault:
            about += f"-{outcome.kind}"
            found[about] += 1
            if found[about] == 1:
                write_case(options.findings / about, outcome.fault, outcome.model, outcome.calls)
            if found[about] == 1 or options.verbose:
                print(f"{about}: {outcome.fault}", flush=True)
        if time.monotonic() > deadline:
            break
    print("judged by:", ", ".join(f"{judge} {count}" for judge, count in judges.most_common()))
    print(f"{judges.total()} trials, {found.total()} failed, {len(found)} distinct findings")
    return int(bool(found) or not judges)


def main() -> int:
    own = os.path.abspath(os.environ["TERCET"])
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:operators --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a part of a name, or 'accuracy'")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--runs", type=int, help="stops after so many trials")
    parser.add_argument("--seed", default=str(random.randrange(2**32)), help="any text")
    parser.add_argument("--device", default="cpu", help="each trial takes one of this comma list")
    parser.add_argument("--wheel", type=Path, help="tries that build, and not the working tree")
    parser.add_argument("--findings", type=Path, default=Path("fuzz-findings"))
    parser.add_argument("--verbose", action="store_true", help="also prints repeated findings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TERCET"] = unpack_command(options.wheel, directory) if options.wheel else own
        return run_campaign(options)


if __name__ == "__main__":
    sys.exit(main())
