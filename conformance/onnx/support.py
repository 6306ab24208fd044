"""Runs every node test of ONNX on every device, and rewrites the table in the docs.

A wrong value, a crash or a difference from onnx_refused.txt leaves the table as it is.
"""

import os
import sys
import textwrap
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

from conformance.onnx.nodes import (
    MISALIGNED,
    MISROUNDED,
    MISSTATED,
    NAMES,
    RANDOM,
    list_devices,
    list_operators,
    passes,
)

PAGE = Path("docs/onnx-support.md")


def group_by_operator() -> dict[str, list[str]]:
    """A case that spells out a function's body counts for that function."""
    groups = defaultdict(list)
    for case in NAMES:
        plain = case.partition("_expanded")[0]
        groups[list_operators(plain if plain in NAMES else case)[-1]].append(case)
    return dict(sorted(groups.items()))


def write_page(passing: Mapping[str, Collection[str]]) -> str:
    """`passing` has the cases that pass on each device."""

    def count(cases: list[str]) -> list[int]:
        counted = set(cases) - {*MISSTATED, *RANDOM}
        return [len(counted.intersection(passed)) for passed in passing.values()]

    def quote(cases: list[str]) -> str:
        return " and ".join(f"`{case}`" for case in cases)

    def write_row(*cells: object) -> str:
        return "| " + " | ".join(map(str, cells)) + " |"

    groups = group_by_operator()
    whole = [op for op, cases in groups.items() if min(count(cases)) == len(cases)]
    none = [op for op, cases in groups.items() if max(count(cases)) == 0]
    rows = {op: cases for op, cases in groups.items() if op not in whole + none} | {"All": NAMES}
    return "\n".join(
        [
            "# ONNX support",
            "",
            f"How many node tests of onnx {onnx.__version__} pass on each device. The others are"
            " refused with an error;",
            "`conformance/onnx/refused.txt` lists them by cause."
            " `./bazelw run //conformance:onnx_support` writes this page.",
            "",
            "Some tests are neither refused nor counted. Their stored outputs are off, so ONNX's"
            " runner fails an exact result,",
            "and they are held to ONNX's evaluator in f64 instead:",
            "",
            f"- {quote(MISROUNDED)} store 1.9e-7 where the exact result is 0.",
            f"- {quote(MISALIGNED)}",
            "  store corners that are not aligned, unlike those of PyTorch and ONNX Runtime.",
            "",
            f"The {len(RANDOM)} tests of Bernoulli run, but are not counted either,"
            " as they store one engine's random numbers.",
            "",
            write_row("Operator", "Tests", *passing),
            "|---|" + "--:|" * (1 + len(passing)),
            *(write_row(op, len(cases), *count(cases)) for op, cases in rows.items()),
            "",
            textwrap.fill(f"**Every test passes:** {', '.join(whole)}.", 120),
            "",
            textwrap.fill(f"**None passes:** {', '.join(none)}.", 120),
            "",
        ]
    )


def main() -> int:
    passing: dict[str, set[str]] = {device: set() for device in list_devices()}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = {(c, device): pool.submit(passes, c, device) for c in NAMES for device in passing}
    for (case, device), run in runs.items():
        if error := run.exception():
            print(f"{case} on {device}: {error}")
        elif run.result():
            passing[device].add(case)
    if any(run.exception() for run in runs.values()):
        return 1
    (os.environ["BUILD_WORKSPACE_DIRECTORY"] / PAGE).write_text(write_page(passing))
    print(f"wrote {PAGE}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
