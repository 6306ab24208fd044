"""Measures each gate, or those that match a pattern, and puts what has changed in baseline.json."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

from perf.gates import alignment, cpu, flash, programs, splits, steps, vulkan, wgmma
from perf.gates.gate import Counts, describe, find_changes

GATES = wgmma.GATES + alignment.GATES + cpu.GATES + programs.GATES + steps.GATES + vulkan.GATES
GATES += flash.GATES + splits.GATES
FILE = Path("perf/gates/baseline.json")


def read_baseline() -> dict[str, Counts]:
    return json.loads(FILE.read_text())


def main() -> None:
    old = read_baseline()
    new = {gate.name: old.get(gate.name, {}) for gate in GATES}
    for gate in GATES:
        if not re.search("|".join(sys.argv[1:]), gate.name):
            continue
        with tempfile.TemporaryDirectory() as directory:
            new[gate.name] = gate.measure(Path(directory), [])
        print(describe(gate.name, find_changes(old.get(gate.name, {}), new[gate.name])), end="")
        path = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], FILE)
        path.write_text(json.dumps(new, indent=2) + "\n")


if __name__ == "__main__":
    main()
