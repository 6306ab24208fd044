"""Plants each fault of faults.toml in a copy of the fuzzer, and times the fuzzer's finding it.

The exit status is 1 unless all are found, from an empty corpus, and reduced.
"""

import argparse
import os
import re
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from fuzz.oracle.engine import Engine
from fuzz.oracle.rebuild import Build, get_workspace

MAX_SECONDS = 600
MAX_OPS = 10


def read_faults() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("faults.toml").read_text())


def hunt(
    build: Build, name: str, fault: dict[str, str], seed: int, cases: Path, place: Path
) -> bool:
    text = (get_workspace() / fault["file"]).read_text()
    if text.count(fault["old"]) != 1:
        raise RuntimeError(f"{name}: {fault['file']} must hold `old` exactly once")
    build.change(fault["file"], text.replace(fault["old"], fault["new"]), place)
    variables = {"TERCET_TEST_DEVICES": fault.get("device", "cpu")}
    if fault.get("spread"):
        variables["TERCET_FUZZ_SPREAD"] = "1"
    if "step" in fault:
        variables["TERCET_FUZZ_STEP"] = fault["step"]
    engine, sound = Engine.find(place, **variables), Engine.find(build.bin, **variables)

    start = time.monotonic()
    failing = engine.run(place / "run", f"-seed={seed}", f"-max_total_time={MAX_SECONDS}")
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
    build, found = Build("fuzz/differential", "fuzz/reduce"), 0
    for name, fault in faults.items():
        with tempfile.TemporaryDirectory() as work:
            cases = options.cases or Path(work, "cases")
            found += hunt(build, name, fault, options.seed, cases, Path(work))
    print(f"{found} of {len(faults)} found and reduced")
    return 0 if found == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())
