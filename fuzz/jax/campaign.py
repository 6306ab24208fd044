"""Runs random JAX programs, rich in scatter and gather, on each device against `jax.jit`.

The exit status is 1 if anything was found.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import tercet
from fuzz.jax import indexing, steps  # noqa: F401
from fuzz.jax.draw import NOISE, STEPS, Array, Draw

Program = Callable[[Array, Array], list[Array]]
MOST_ELEMENTS = 400


def tame(x: Array) -> Array:
    """Keeps a tensor small, and sums of its floats exact."""
    if x.ndim not in range(1, 5) or x.size > MOST_ELEMENTS:
        x = jnp.resize(x, (3, 5, 4))
    return steps.to_real(x) if x.dtype == "float32" else x


def make_program(seed: str, is_batched: bool, names: list[str], is_oracle: bool) -> Program:
    """It gives the result of every step. `names` gets theirs."""

    def run_one(x: Array, noise: Array) -> list[Array]:
        d, results = Draw(seed, noise, is_oracle), []
        names.clear()
        for _ in range(d.between(2, 6)):
            names.append((chosen := d.pick(*STEPS)).__name__)
            results.append(x := tame(chosen(d, x)))
        return results

    def run_all(x: Array, noise: Array) -> list[Array]:
        results = jax.vmap(run_one)(x, noise)
        names.append("across_examples")
        return [*results, steps.across_examples(Draw(seed, noise), results[-1], noise)]

    return run_all if is_batched else run_one


def find_difference(names: Sequence[str], found: Any, expected: Sequence[Array]) -> str | None:
    """The first step whose results differ."""
    for name, got, wanted in zip(names, found, expected, strict=True):
        if got.dtype != wanted.dtype or not np.array_equal(got, wanted):
            return name
    return None


def try_program(seed: str, devices: Sequence[str], reached: Counter[str]) -> str | None:
    """Gives what went wrong."""
    draws = np.random.default_rng(list(seed.encode()))
    shape, is_batched = draws.integers(1, 6, draws.integers(1, 5)).tolist(), draws.random() < 0.5
    dtype, names = draws.choice(["float32", "float32", *steps.INTEGERS]), list[str]()
    function, oracle = (
        jax.jit(make_program(seed, is_batched, names, each)) for each in (False, True)
    )
    batch = jax.export.symbolic_shape("b") if is_batched else ()
    arguments = (
        jax.ShapeDtypeStruct((*batch, *shape), dtype),
        jax.ShapeDtypeStruct((*batch, NOISE), "int32"),
    )
    try:
        exported = jax.export.export(function)(*arguments)
    except NotImplementedError:
        reached["(JAX cannot export it)"] += 1
        return None
    reached.update(names)
    calls = [
        (
            draws.integers(-9, 10, size + shape).astype(dtype),
            draws.integers(-3, 9, [*size, NOISE], np.int32),
        )
        for size in ([[1], [5]] if is_batched else [[], []])
    ]
    expected = [oracle(*call) for call in calls]
    with tempfile.TemporaryDirectory() as folder:
        try:
            targets = [device.removesuffix("-sim") for device in devices]
            tercet.compile(exported, targets, flags=["--hopper=ptx", "--vulkan=portable"]).save(
                file := Path(folder, "model.tct")
            )
            for device in devices:
                model = tercet.load(file, device)
                for call, results in zip(calls, expected, strict=True):
                    outputs = model(*call)
                    if find_difference(names, outputs, results) is None:
                        continue
                    # Once fused, XLA's scatter of one window may write what it should drop.
                    with jax.disable_jit():
                        if name := find_difference(names, outputs, oracle(*call)):
                            return f"{name} is wrong on {device}, among {names}"
                    reached["(jax.jit differs, and JAX's eager mode agrees)"] += 1
        except tercet.Error as error:
            return f"{str(error)[:400]}, among {names}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./bazelw run //fuzz/jax:campaign --", description=__doc__
    )
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--runs", type=int, default=sys.maxsize, help="stops after so many")
    parser.add_argument("--seed", default=str(random.randrange(2**32)), help="any text")
    parser.add_argument("--first", type=int, default=0, help="the program to start from")
    parser.add_argument("--device", default="cpu,vulkan,hopper-sim")
    options = parser.parse_args()
    print(f"seed {options.seed}")
    deadline, reached = time.monotonic() + options.minutes * 60, Counter[str]()
    runs = findings = 0
    while runs < options.runs and time.monotonic() < deadline:
        number = options.first + runs
        if fault := try_program(f"{options.seed} {number}", options.device.split(","), reached):
            print(f"program {number}: {fault}")
            findings += 1
        runs += 1
        jax.clear_caches()
    print("step:", ", ".join(f"{name} {count}" for name, count in reached.most_common()))
    print(f"{runs} programs, {findings} findings")
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main())
