"""Counts that do not depend on a machine's load, and how they are held to a baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.harness.programs import tercet

Counts = dict[str, int]

# Every change to generated code moves these a little.
LOOSE_COUNTS = {"artifact bytes": 0.02}


@dataclass(frozen=True)
class Gate:
    name: str
    # Is given an empty directory, and more flags for the compiler.
    measure: Callable[[Path, Sequence[str]], Counts]
    # For each optimisation that it guards, the counts that rise without it.
    guards: dict[str, list[str]]


def build(model: Path, *flags: str) -> Path:
    """Gives the artifact. The compiler's dumps are beside it."""
    artifact = model.with_suffix(".tct")
    tercet("compile", model, "-o", artifact, f"--dump={model.parent}", *flags)
    return artifact


def find_changes(baseline: Counts, counts: Counts) -> dict[str, tuple[int, int]]:
    """The old and new values. A gain counts too, as it could be lost unseen if not recorded."""
    pairs = {name: (baseline.get(name, 0), counts.get(name, 0)) for name in baseline | counts}
    return {
        name: (old, new)
        for name, (old, new) in pairs.items()
        if abs(new - old) > old * LOOSE_COUNTS.get(name, 0)
    }


def describe(gate: str, changes: dict[str, tuple[int, int]]) -> str:
    return "".join(f"{gate}: {name}: {old} -> {new}\n" for name, (old, new) in changes.items())
