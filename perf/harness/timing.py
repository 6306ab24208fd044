"""Times several calls side by side, so that a machine's drift falls on all alike."""

import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import google_benchmark

Call = Callable[[], object]
Result = TypeVar("Result")

RUNS_IN_A_TURN = 3
RUN_SECONDS = 0.04


def in_new_process(function: Callable[[], Result]) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function).result()


def wait_until_idle() -> None:
    """Thread pools spin after a call, and would take CPU time from the next engine."""
    for _ in range(500):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return
    raise RuntimeError("some thread of this process never stops spinning")


def register_turn(name: str, call: Call, rest: Call, runs: int) -> None:
    is_warm = False

    @google_benchmark.register(name=name)
    @google_benchmark.option.use_real_time()
    @google_benchmark.option.repetitions(runs)
    @google_benchmark.option.min_time(RUN_SECONDS)
    def turn(state: google_benchmark.State) -> None:
        nonlocal is_warm
        if not is_warm:
            rest()
            # Wakes the threads and refills the caches.
            if runs > 1:
                call()
            is_warm = True
        while state:
            call()


def interleave(
    calls: list[Call], rounds: int, rest: Call = wait_until_idle, runs: int = RUNS_IN_A_TURN
) -> list[list[float]]:
    """For each of `calls`, its seconds in each round. They take turns to go first.

    Calls that take seconds can do with one of `runs` in a turn, and are then not warmed up.
    It needs a new process: Google Benchmark crashes if it is run twice, and it takes over stdout.
    """
    order = [(first + i) % len(calls) for first in range(rounds) for i in range(len(calls))]
    for index in order:
        register_turn(str(index), calls[index], rest, runs)
    with tempfile.TemporaryFile() as report:
        os.dup2(report.fileno(), 1)
        google_benchmark.main([sys.argv[0], "--benchmark_format=json"])
        report.seek(0)
        timed = [run for run in json.load(report)["benchmarks"] if run["run_type"] == "iteration"]
    results: list[list[float]] = [[] for _ in calls]
    for turn, index in enumerate(order):
        own = timed[turn * runs :][:runs]
        results[index].append(statistics.median(run["real_time"] for run in own) / 1e9)
    return results
