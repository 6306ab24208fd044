"""Times calls by the GPU's own clock, so that no language's cost of launching counts."""

import statistics
from collections.abc import Callable, Sequence

import torch
import triton
import triton.language as tl

EVICTED_WORDS, WORDS_PER_BLOCK = 1 << 26, 4096


@triton.jit
def evict(words: tl.tensor, WORDS: tl.constexpr) -> None:
    """Fills L2 with lines that need no writing back."""
    first = words + tl.program_id(0) * WORDS
    if tl.max(tl.load(first + tl.arange(0, WORDS))) != 0:
        tl.store(first, 0)


def measure(calls: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The median seconds from each call's first kernel to the end of its last, with L2 cold.
    The calls take turns."""
    words = torch.zeros(EVICTED_WORDS, dtype=torch.int32, device="cuda")

    def take_turns() -> None:
        for call in calls:
            evict[(EVICTED_WORDS // WORDS_PER_BLOCK,)](words, WORDS_PER_BLOCK)
            torch.cuda.synchronize()
            call()
            torch.cuda.synchronize()

    take_turns()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(rounds):
            take_turns()
    kernels = [each for each in profile.events() if each.device_type.name == "CUDA"]
    turns: list[list[float]] = []
    for kernel in sorted(kernels, key=lambda each: each.time_range.start):
        if kernel.name == "evict":
            turns.append([])
        else:
            turns[-1] += [kernel.time_range.start, kernel.time_range.end]
    if len(turns) != rounds * len(calls):
        raise RuntimeError("the profiler lost kernels")
    seconds = [(max(times) - min(times)) * 1e-6 for times in turns]
    return [statistics.median(seconds[first :: len(calls)]) for first in range(len(calls))]
