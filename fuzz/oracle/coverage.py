"""Reports the lines and branches of the compiler that a corpus reaches.

The exit status is 1 if it reaches less than 90% of the lines of any folder.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from fuzz.oracle.engine import Engine, list_inputs
from fuzz.oracle.lines import FOLDERS, Reach, read_profiles, record_profiles
from fuzz.oracle.rebuild import Build, get_workspace

LEAST_SHARE = 0.9


def describe_misses(reach: Reach, root: Path) -> Iterator[str]:
    """Each line that is missed, and each that has a branch which is."""
    partial = {line for (line, _), taken in reach.branches.items() if not taken}
    for file, lines in groupby(sorted(reach.lines), key=lambda line: line[0]):
        source = (root / file).read_text().splitlines()
        for line in lines:
            if not reach.lines[line] or line in partial:
                kind = "branch" if reach.lines[line] else "line"
                yield f"{file}:{line[1]}: {kind}: {source[line[1] - 1].strip()}\n"


def summarise(reach: Reach) -> bool:
    def tally(flags: Iterable[bool]) -> tuple[float, str]:
        taken = list(flags)
        share = sum(taken) / len(taken)
        return share, f"{share:6.1%} of {len(taken):5}"

    print(f"{'':24} {'lines':>15} {'branches':>15}")
    shares = []
    for folder in FOLDERS:
        share, lines = tally(t for (f, _), t in reach.lines.items() if f.startswith(folder))
        _, branches = tally(t for ((f, _), _), t in reach.branches.items() if f.startswith(folder))
        print(f"{folder:24} {lines} {branches}")
        shares.append(share)
    return min(shares) >= LEAST_SHARE


def main() -> int:
    os.chdir(os.environ["BUILD_WORKING_DIRECTORY"])
    root = get_workspace()
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:coverage --", description=__doc__)
    parser.add_argument("--corpus", type=Path, default=root / "fuzz/corpus")
    parser.add_argument("--misses", type=Path, help="a file to list what is not reached in")
    options = parser.parse_args()
    if not options.corpus.is_dir() or not (inputs := list_inputs(options.corpus)):
        parser.error(f"there is no input in {options.corpus}")

    engine = Engine.find(Build("fuzz/differential").bin)
    with tempfile.TemporaryDirectory() as work:
        reach = read_profiles(engine.fuzzer, record_profiles(engine, inputs, Path(work)))
    reach.drop_error_reports(root)
    if options.misses:
        options.misses.write_text("".join(describe_misses(reach, root)))
    return 0 if summarise(reach) else 1


if __name__ == "__main__":
    sys.exit(main())
