"""Times several engines side by side, so that a machine's drift falls on all alike."""

import statistics
import time
from collections.abc import Callable

import numpy as np

TURN_SECONDS = 0.25
LEAST_CALLS_IN_A_TURN = 3


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, which NumPy leaves to chance."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    copy = raw[-raw.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def wait_until_idle() -> None:
    """Thread pools spin after a call, and would take CPU time from the next engine."""
    for _ in range(500):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return
    raise RuntimeError("some thread of this process never stops spinning")


def take_turn(call: Callable[[], object]) -> float:
    wait_until_idle()
    # Wakes the threads and refills the caches.
    call()
    return time_calls(call)


def time_calls(call: Callable[[], object]) -> float:
    seconds: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while len(seconds) < LEAST_CALLS_IN_A_TURN or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def interleave(calls: list[Callable[[], object]], rounds: int) -> list[list[float]]:
    """For each of `calls`, its median seconds in each round. They take turns to go first."""
    results: list[list[float]] = [[] for _ in calls]
    for first in range(rounds):
        for offset in range(len(calls)):
            index = (first + offset) % len(calls)
            results[index].append(take_turn(calls[index]))
    return results
