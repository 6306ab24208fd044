"""Times calls by the GPU's own clock, so that no language's cost of launching counts."""

import statistics
import sys
from collections.abc import Callable, Sequence

import torch
import triton
import triton.language as tl

from .clocks import Kernel, Timing, choose_clock

EVICTED_WORDS, WORDS_PER_BLOCK = 1 << 26, 4096


@triton.jit
def evict(words: tl.tensor, WORDS: tl.constexpr) -> None:
    """Fills L2 with lines that need no writing back."""
    first = words + tl.program_id(0) * WORDS
    if tl.max(tl.load(first + tl.arange(0, WORDS))) != 0:
        tl.store(first, 0)


def measure(calls: Sequence[Callable[[], object]], rounds: int) -> Timing:
    """The calls take turns, each with L2 cold: under CUDA events, and then under the profiler."""
    words = torch.zeros(EVICTED_WORDS, dtype=torch.int32, device="cuda")
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def take_turn(call: Callable[[], object]) -> float:
        evict[(EVICTED_WORDS // WORDS_PER_BLOCK,)](words, WORDS_PER_BLOCK)
        torch.cuda.synchronize()
        start.record()
        call()
        # Tercet has a stream of its own and waits for it, so the peers must wait too.
        torch.cuda.synchronize()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e-3

    def take_turns(count: int) -> list[list[float]]:
        return [[take_turn(call) for call in calls] for _ in range(count)]

    take_turns(1)
    by_events = [statistics.median(times) for times in zip(*take_turns(rounds), strict=True)]
    kernels = []
    try:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            take_turns(rounds)
        kernels = [
            Kernel(each.time_range.start * 1e-6, each.time_range.end * 1e-6, each.name)
            for each in profile.events()
            if each.device_type.name == "CUDA"
        ]
    except RuntimeError as error:
        print(f"the profiler failed: {error}", file=sys.stderr)
    return choose_clock(kernels, by_events, rounds)
