"""Holds JAX's test harnesses, from which StableHLO's test data was made, to `jax.jit`.

The exit status is 1 if a result is wrong or a harness fails for a reason that is not known.
"""

import argparse
import random
import re
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

import tercet

# XLA rounds narrow floats at other places, and has its own approximations.
TOLERANCES = {"bfloat16": 2**-5, "float16": 2**-8, "float32": 1e-4, "float64": 1e-9}
KNOWN_REFUSAL = re.compile("complex numbers|custom call @lapack_")


def to_numpy(result: Any) -> np.ndarray:
    is_key = jax.dtypes.issubdtype(result.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(result) if is_key else result)


def keep_what_is_specified(
    harness: Any, inputs: Sequence[Any], results: list[np.ndarray]
) -> list[np.ndarray]:
    primitive = harness.group_name
    if primitive == "rng_bit_generator":
        # Each implementation has its own bits.
        return list(map(np.zeros_like, results))
    if primitive == "approx_top_k":
        # Equal values come in any order.
        return [results[0], np.take_along_axis(np.asarray(inputs[0]), results[1], -1)]
    if primitive == "cholesky":
        # The matrices are ill-conditioned, so only the product of the factors is accurate.
        product = results[0] @ results[0].mT
        return [product / np.abs(product).max(initial=1)]
    if primitive == "sort" and not harness.params["is_stable"]:
        return results[: harness.params["num_keys"]]
    return results


def compare(got: np.ndarray, wanted: np.ndarray) -> None:
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"{got.dtype} {got.shape}"
    if tolerance := TOLERANCES.get(got.dtype.name):
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), tolerance, tolerance)
    else:
        np.testing.assert_array_equal(got, wanted)


def try_harness(harness: Any, device: str, as_constants: bool) -> tuple[str, str]:
    inputs = harness.dyn_args_maker(np.random.RandomState(0))
    function = jax.jit(harness.dyn_fun)
    closure, given = (
        (jax.jit(lambda: function(*inputs)), []) if as_constants else (function, inputs)
    )
    try:
        expected = list(map(to_numpy, jax.tree.leaves(function(*inputs))))
        exported = jax.export.export(closure)(*given)
    except Exception:
        return "not exported", ""
    try:
        outputs = [each.numpy() for each in tercet.compile(exported, device=device)(*given)]
    except Exception as error:
        return "refused" if KNOWN_REFUSAL.search(str(error)) else "FAILS", repr(error)
    specified = (keep_what_is_specified(harness, inputs, each) for each in (outputs, expected))
    try:
        for got, wanted in zip(*specified, strict=True):
            compare(got, wanted)
    except AssertionError as error:
        return "WRONG", str(error)
    return "matches", ""


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./bazelw run //conformance/frameworks:jax_harnesses --", description=__doc__
    )
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="of each primitive")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--constants", action="store_true", help="compile the inputs in")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # The harnesses read the command line and the types at hand when they are imported.
    del sys.argv[1:]
    jax.config.update("jax_enable_x64", True)
    from jax._src.internal_test_util.test_harnesses import all_harnesses

    groups = defaultdict(list)
    for harness in all_harnesses:
        if re.search(options.filter, harness.fullname) and "complex" not in harness.fullname:
            groups[harness.group_name].append(harness)
    counts = Counter[str]()
    for group in groups.values():
        for harness in random.Random(0).sample(group, min(options.samples, len(group))):
            outcome, detail = try_harness(harness, options.device, options.constants)
            counts[outcome] += 1
            print(f"{outcome:<12} {harness.fullname} {' '.join(detail.split())[:400]}")
        jax.clear_caches()
    print(dict(counts))
    return int(counts["WRONG"] + counts["FAILS"] > 0)


if __name__ == "__main__":
    sys.exit(main())
