"""What the race with peers does when a peer or the profiler fails. Stand-ins play the GPU."""

import pytest

from conformance.bundle.peers.clocks import MARKER, Kernel, Timing, choose_clock
from conformance.bundle.peers.race import race

BY_EVENTS = [130e-6, 90e-6]


def profile(rounds):
    """Two calls: one of two kernels that take 100 us together, and one of 50 us."""
    turn = [(0, 5, MARKER), (10, 70, "a"), (70, 110, "b"), (200, 205, MARKER), (210, 260, "c")]
    return [
        Kernel(round + start * 1e-6, round + end * 1e-6, name)
        for round in range(rounds)
        for start, end, name in turn
    ]


def test_a_complete_profile_is_used():
    timing = choose_clock(profile(3)[::-1], BY_EVENTS, 3)
    assert (timing.clock, timing.by_events) == ("profiler", BY_EVENTS)
    assert timing.seconds == pytest.approx([100e-6, 50e-6])


@pytest.mark.parametrize("lost", range(15))
def test_events_stand_in_if_any_kernel_is_lost(lost):
    kernels = profile(3)
    del kernels[lost]
    assert choose_clock(kernels, BY_EVENTS, 3) == Timing("events", BY_EVENTS, BY_EVENTS)


def test_events_stand_in_if_a_long_kernel_is_always_lost():
    assert choose_clock(profile(3), [2e-3, 90e-6], 3).clock == "events"
    assert choose_clock([], BY_EVENTS, 3).clock == "events"


def broken():
    raise ValueError("out of\nshared memory")


def run_race(list_variants):
    """A call gives its seconds, or nothing for a wrong result."""

    def measure(calls, rounds):
        return Timing("events", *[[call() for call in calls]] * 2)

    return race("peer", lambda: 1.0, list_variants, lambda call: call() is not None, measure)


def test_variants_that_fail_are_named_and_the_best_of_the_rest_races():
    result = run_race(lambda: {"a": broken, "b": lambda: 3.0, "c": lambda: None, "d": lambda: 2.0})
    assert (result.variant, result.timing.seconds, result.error) == ("d", [1.0, 2.0], None)
    assert "left out a: ValueError: out of shared memory" in result.describe()
    assert "left out c: its result is wrong" in result.describe()


@pytest.mark.parametrize(
    ("list_variants", "cause"), [(broken, "shared memory"), (lambda: {"a": broken}, "no variant")]
)
def test_a_peer_that_fails_is_a_result(list_variants, cause):
    result = run_race(list_variants)
    assert result.timing is None and cause in result.error and "FAILED" in result.describe()
