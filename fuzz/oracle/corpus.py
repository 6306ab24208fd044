"""Chooses the inputs to keep, from the fuzzer's log and without running any again."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Trial:
    """A line of the log that Differential.cpp writes."""

    input: bytes
    program: str
    features: list[str]
    # A bit for each thing that it reached, or none if earlier inputs had reached them all.
    signals: int
    ops: int
    calls: int
    seconds: float
    discarded: bool

    def get_name(self) -> str:
        """As libFuzzer names an input."""
        return hashlib.sha1(self.input).hexdigest()


def read_log(log: Path) -> list[Trial]:
    return [
        Trial(
            **entry
            | {"input": bytes.fromhex(entry["input"]), "signals": int(entry["signals"] or "0", 16)}
        )
        for entry in map(json.loads, log.read_text().splitlines())
    ]


def choose_cover(trials: list[Trial]) -> list[Trial]:
    """Some that reach all that any does: greedily, by the most that is new for its time."""
    chosen: list[Trial] = []
    reached = 0
    while trials := [trial for trial in trials if trial.signals & ~reached]:
        # A second is added, as times vary with what was in the caches.
        best = max(trials, key=lambda t: (t.signals & ~reached).bit_count() / (t.seconds + 1))
        chosen.append(best)
        reached |= best.signals
    # Later choices may have made an earlier one needless.
    for trial in sorted(chosen, key=lambda t: -t.seconds):
        others = 0
        for other in chosen:
            others |= 0 if other is trial else other.signals
        if others == reached:
            chosen.remove(trial)
    return chosen


def keep_smallest(trials: list[Trial], corpus: Path) -> None:
    """A file goes only if it was run, and others reach all that it did."""
    kept = {trial.get_name(): trial.input for trial in choose_cover(trials)}
    for name, data in kept.items():
        (corpus / name).write_bytes(data)
    for trial in trials:
        if trial.get_name() not in kept:
            (corpus / trial.get_name()).unlink(missing_ok=True)
