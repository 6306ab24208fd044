"""Decides whether the profiler's times can be trusted. It needs no GPU."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

# The name of the kernel that runs before each call.
MARKER = "evict"
# More than it takes any of the callers to launch its kernels and to wait for them.
MOST_OVERHEAD_SECONDS = 300e-6


class Kernel(NamedTuple):
    start: float
    end: float
    name: str


@dataclass(frozen=True)
class Timing:
    """The median seconds of each call."""

    # "profiler": from a call's first kernel to the end of its last. "events": between two CUDA
    # events, which also counts launching and waiting.
    clock: str
    seconds: list[float]
    by_events: list[float]


def choose_clock(kernels: Sequence[Kernel], by_events: list[float], rounds: int) -> Timing:
    """The calls took turns, `rounds` times. The profiler saw `kernels`, and may have lost some."""
    fallback, count = Timing("events", by_events, by_events), len(by_events)
    turns: list[list[Kernel]] = []
    for kernel in sorted(kernels):
        if kernel.name == MARKER:
            turns.append([])
        elif turns:
            turns[-1].append(kernel)
    if len(turns) != rounds * count or not all(turns):
        return fallback
    seconds = []
    for position, whole in enumerate(by_events):
        own = turns[position::count]
        median = statistics.median(max(k.end for k in turn) - turn[0].start for turn in own)
        # A kernel that is lost now and then changes the count. One that is always lost leaves time
        # that nothing accounts for.
        if len({len(turn) for turn in own}) > 1 or whole - median > MOST_OVERHEAD_SECONDS:
            return fallback
        seconds.append(median)
    return Timing("profiler", seconds, by_events)
