"""Measures every gate, prints what has changed, and rewrites baseline.json."""

import json
import os
import tempfile
from pathlib import Path

from perf.gates import alignment, cpu, programs, steps, vulkan, wgmma
from perf.gates.gate import Counts, describe, find_changes

GATES = wgmma.GATES + alignment.GATES + cpu.GATES + programs.GATES + steps.GATES + vulkan.GATES
FILE = Path("perf/gates/baseline.json")


def read_baseline() -> dict[str, Counts]:
    return json.loads(FILE.read_text())


def main() -> None:
    old, new = read_baseline(), {}
    for gate in GATES:
        with tempfile.TemporaryDirectory() as directory:
            new[gate.name] = gate.measure(Path(directory), [])
        print(describe(gate.name, find_changes(old.get(gate.name, {}), new[gate.name])), end="")
    path = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], FILE)
    path.write_text(json.dumps(new, indent=2) + "\n")


if __name__ == "__main__":
    main()
