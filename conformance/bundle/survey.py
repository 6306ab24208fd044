#!/usr/bin/env python3
"""Checks and times Tercet on a GPU, in parts that each end within 8 minutes and leave a JSON file.

All but `cases` and `matmuls` need Tercet's wheel. The exit status is 1 if anything failed.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

BUNDLE = Path(__file__).absolute().parent
# The most valuable come first.
PARTS = "cases", "matmuls", "decode", "attention", "fuzz", "tune"


def spell_command(part: str, options: argparse.Namespace) -> list[str | Path]:
    if folder := {"cases": "recordings", "matmuls": "benchmarks"}.get(part):
        names = [each.name for each in (BUNDLE / folder).iterdir()]
        return [BUNDLE / "run", options.device, f"^({'|'.join(names)})$"]
    sizes = "small" if options.small else "full"
    return [
        sys.executable,
        "-m",
        f"scripts.parts.{part}",
        options.device,
        sizes,
        str(options.seconds),
    ]


def run_part(part: str, options: argparse.Namespace) -> str:
    """Adds how it ended to what the part has written by then."""
    file = options.results.absolute() / f"{part}.json"
    file.write_text('{"steps": []}')
    settings = {
        "TERCET_BUNDLE_RESULTS": str(file),
        "PYTHONPATH": f"{BUNDLE}{os.pathsep}{os.environ.get('PYTHONPATH', '')}",
        "PYTHONUNBUFFERED": "1",
    }
    process = subprocess.Popen(
        spell_command(part, options),
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        outcome = {0: "passed", 1: "FAILED"}.get(process.wait(options.seconds), "CRASH")
    except subprocess.TimeoutExpired:
        outcome = "TIMEOUT"
    finally:
        # With no wait, as a process may be stuck in the driver.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    file.write_text(json.dumps({"outcome": outcome} | json.loads(file.read_text()), indent=1))
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--device", default="hopper", help="default: hopper")
    parser.add_argument("--results", type=Path, default=Path("tercet-survey"), help="a folder")
    parser.add_argument("--seconds", type=int, default=470, help="the limit of a part")
    parser.add_argument("--small", action="store_true", help="sizes that the simulator can take")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; expected {', '.join(PARTS)}")
    options.results.mkdir(parents=True, exist_ok=True)
    outcomes = {}
    for part in options.parts or PARTS:
        print(f"\n== {part}", flush=True)
        outcomes[part] = run_part(part, options)
    print("\n" + ", ".join(f"{part} {outcome}" for part, outcome in outcomes.items()))
    return int(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    sys.exit(main())
