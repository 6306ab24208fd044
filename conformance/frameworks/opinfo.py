"""Holds the f32 entries of PyTorch's OpInfo to eager mode, and rewrites refused.txt.

The exit status is 1 if a result is wrong or the compiler crashes, and the list then stays.
"""

import argparse
import logging
import os
import re
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

import tercet

LIST = Path("conformance/frameworks/refused.txt")
HEADING = (
    "# OpInfo's entries that Tercet refuses, and why."
    " `./bazelw run //conformance/frameworks:opinfo` writes this.\n"
)
# What these give is not specified, so only types and shapes can be compared.
UNINITIALISED = re.compile("(new_)?empty|resize")


class Call(torch.nn.Module):
    """Its inputs are the sample's tensors, and it gives the result's."""

    def __init__(self, entry: Any, sample: Any) -> None:
        super().__init__()
        leaves, tree = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
        self.list_tensors = lambda: [
            each.clone() for each in leaves if isinstance(each, torch.Tensor)
        ]

        def call(tensors: tuple[torch.Tensor, ...]) -> Any:
            given = iter(tensors)
            arguments, named = tree.unflatten(
                [next(given) if isinstance(each, torch.Tensor) else each for each in leaves]
            )
            return entry.op(*arguments, **named)

        self.call = call

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = pytree.tree_leaves(self.call(tensors))
        return tuple(
            torch.tensor(each) if isinstance(each, int | float) else each
            for each in results
            if each is not None
        )


def try_sample(entry: Any, sample: Any) -> tuple[str, str]:
    module = Call(entry, sample)
    try:
        expected = module(*module.list_tensors())
        program = torch.export.export(module, tuple(module.list_tensors()))
    except Exception:
        return "not captured", ""
    try:
        outputs = tercet.compile(program)(*module.list_tensors())
    except tercet.Error as error:
        return "CRASH" if "fault in Tercet" in str(error) else "refused", str(error)
    except Exception as error:
        return "CRASH", repr(error)
    try:
        for result, wanted in zip(outputs, expected, strict=True):
            got = torch.from_dlpack(result)
            if UNINITIALISED.match(entry.name):
                got, wanted = got.clone().zero_(), wanted.zero_()
            torch.testing.assert_close(
                got, wanted.resolve_conj(), rtol=1e-3, atol=1e-4, equal_nan=True
            )
    except Exception as error:
        return "WRONG", f"{str(error)[:200]} for {sample.summary()}".replace(
            ', device="cpu", dtype=torch.float32', ""
        )
    return "matches", ""


def try_entry(entry: Any, count: int) -> tuple[str, str]:
    """The worst outcome among `count` samples, which are spread from the first to the last."""
    torch.manual_seed(0)
    samples = list(entry.sample_inputs("cpu", torch.float32))
    places = (
        {round(i * (len(samples) - 1) / max(count - 1, 1)) for i in range(count)}
        if samples
        else set()
    )
    outcomes = [try_sample(entry, samples[place]) for place in sorted(places)]
    order = ["WRONG", "CRASH", "refused", "matches", "not captured"]
    return min(outcomes, key=lambda each: order.index(each[0]), default=("not captured", ""))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./bazelw run //conformance/frameworks:opinfo --", description=__doc__
    )
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--samples", type=int, default=3, help="of each entry")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    counts, refusals = Counter[str](), []
    for entry in op_db:
        name = f"{entry.name}.{entry.variant_test_name}".rstrip(".")
        if not re.search(options.filter, name) or torch.float32 not in entry.supported_dtypes(
            "cpu"
        ):
            continue
        outcome, detail = try_entry(entry, options.samples)
        counts[outcome] += 1
        detail = " ".join(detail.split())
        print(f"{outcome:<12} {name} {detail[:400]}")
        if outcome == "refused":
            refusals.append(f"{name}: {re.sub(r'0x[0-9a-f]+', '', detail)[:110]}".rstrip() + "\n")
    captured = counts.total() - counts["not captured"]
    print(f"{dict(counts)}: {counts['matches'] / max(captured, 1):.1%} of those captured match")
    if counts["WRONG"] or counts["CRASH"]:
        return 1
    if not options.filter:
        (os.environ["BUILD_WORKSPACE_DIRECTORY"] / LIST).write_text(
            HEADING + "".join(sorted(refusals))
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
