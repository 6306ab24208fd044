"""Plants each fault of faults.toml in a copy of the tree, and times the fuzzer's finding it.

The exit status is 1 unless all are found, from an empty corpus, and reduced.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from fuzz.oracle.engine import Engine

MAX_SECONDS = 600
MAX_OPS = 10


def read_faults() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("faults.toml").read_text())


def copy_tree(source: Path, copy: Path) -> None:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(command, cwd=source, text=True).split("\0"):
        if (source / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, copy / name)


def bazel(tree: Path, *arguments: str) -> None:
    result = subprocess.run([tree / "bazelw", *arguments], cwd=tree, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(result.stderr[-3000:])


def build(tree: Path) -> Engine:
    bazel(tree, "build", "//fuzz:differential", "//fuzz:reduce")
    return Engine(tree / "bazel-bin/fuzz/differential", tree / "bazel-bin/fuzz/reduce")


def set_aside(tree: Path, place: Path) -> Engine:
    """A copy that later builds leave alone. The fuzzer finds the rest by their relative paths."""
    for name in "fuzz/differential", "fuzz/ptxas", "backends/hopper/sim/libtercet_hopper_sim.so":
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tree / "bazel-bin" / name, place / name)
    return Engine(place / "fuzz/differential", tree / "bazel-bin/fuzz/reduce")


def hunt(
    tree: Path, sound: Engine, name: str, fault: dict[str, str], seed: int, cases: Path
) -> bool:
    file = tree / fault["file"]
    text = file.read_text()
    if text.count(fault["old"]) != 1:
        raise RuntimeError(f"{name}: {fault['file']} must hold `old` exactly once")
    file.write_text(text.replace(fault["old"], fault["new"]))
    engine = build(tree)
    file.write_text(text)

    os.environ["TERCET_TEST_DEVICES"] = fault.get("device", "cpu")
    os.environ.pop("TERCET_FUZZ_SPREAD", None)
    if fault.get("spread"):
        os.environ["TERCET_FUZZ_SPREAD"] = "1"
    start = time.monotonic()
    failing = engine.run(tree.parent / name, f"-seed={seed}", f"-max_total_time={MAX_SECONDS}")
    seconds = time.monotonic() - start
    if not failing:
        print(f"{name:<42} NOT FOUND in {seconds:.0f} s", flush=True)
        return False
    finding = engine.reduce(failing, cases / name)
    print(f"{name:<42} {seconds:4.0f} s {finding.ops:2} ops  {finding.get_signature()}", flush=True)
    if sound.fails_on(failing):
        print("  But that input fails without the planted fault, too.", flush=True)
        return False
    return 0 < finding.ops <= MAX_OPS


def main() -> int:
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:plant --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=Path, help="where to keep the reduced cases")
    options = parser.parse_args()
    faults = {name: f for name, f in read_faults().items() if re.search(options.filter, name)}
    if not faults:
        parser.error(f"no fault matches '{options.filter}'")

    os.chdir(os.environ["BUILD_WORKING_DIRECTORY"])
    with tempfile.TemporaryDirectory() as work:
        tree = Path(work, "tree")
        copy_tree(Path(os.environ["BUILD_WORKSPACE_DIRECTORY"]), tree)
        cases = options.cases or Path(work, "cases")
        try:
            build(tree)
            sound = set_aside(tree, Path(work, "sound"))
            found = sum(hunt(tree, sound, *entry, options.seed, cases) for entry in faults.items())
        finally:
            bazel(tree, "clean", "--expunge")
    print(f"{found} of {len(faults)} found and reduced")
    return 0 if found == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())
