"""Loads several engines in a new process, checks their results, and times them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from perf.harness.timing import in_new_process, interleave
from perf.peers.engines import TOLERANCE, Engine, Inputs, Tolerance, find_difference

# Each must be fit for pickling. The others' results are compared with the first's.
Loaders = dict[str, Callable[[], Engine]]


@dataclass
class Race:
    # In each round.
    seconds: dict[str, list[float]] = field(default_factory=dict)
    # Why an engine was left out.
    failures: dict[str, str] = field(default_factory=dict)
    difference: float = 0

    def require(self, *engines: str) -> None:
        for engine in engines:
            if engine in self.failures:
                raise RuntimeError(f"{engine}: {self.failures[engine]}")


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, which NumPy leaves to chance."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    copy = raw[-raw.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def race_here(loaders: Loaders, inputs: Inputs, rounds: int, tolerance: Tolerance) -> Race:
    def copy_inputs() -> Inputs:
        """For each use, since an engine may update them."""
        return {name: aligned(array) for name, array in inputs.items()}

    (first, load), *others = loaders.items()
    engines, result = {first: load()}, Race()
    expected = engines[first].run(copy_inputs())
    for name, load in others:
        try:
            difference = find_difference((engine := load()).run(copy_inputs()), expected, tolerance)
            engines[name], result.difference = engine, max(result.difference, difference)
        except Exception as error:
            result.failures[name] = str(error)
    calls = [engine.prepare(copy_inputs()) for engine in engines.values()]
    result.seconds = dict(zip(engines, interleave(calls, rounds), strict=True))
    return result


def race(loaders: Loaders, inputs: Inputs, rounds: int, tolerance: Tolerance = TOLERANCE) -> Race:
    return in_new_process(partial(race_here, loaders, inputs, rounds, tolerance))
