"""ONNX's node tests, on each device.

PART is `sample`, a few cases of each operator, or `rest`. SHARD is `INDEX/COUNT`.
"""

import os
import zlib
from collections import defaultdict

import pytest

from conformance.onnx.nodes import (
    NAMES,
    REFUSALS,
    find_refusal,
    list_devices,
    list_operators,
    passes,
)

CASES_PER_OPERATOR = 2


def select_cases() -> list[str]:
    refused = {refusal.case for refusal in REFUSALS}
    by_operator = defaultdict(list)
    for name in sorted(NAMES, key=lambda name: (name in refused, zlib.crc32(name.encode()))):
        if len(operators := list_operators(name)) == 1:
            by_operator[operators[0]].append(name)
    sample = {name for cases in by_operator.values() for name in cases[:CASES_PER_OPERATOR]}
    part = [name for name in NAMES if (name in sample) == (os.environ["PART"] == "sample")]
    index, count = map(int, os.environ["SHARD"].split("/"))
    return part[index::count]


@pytest.mark.parametrize("device", list_devices())
@pytest.mark.parametrize("name", select_cases())
def test_node(name: str, device: str) -> None:
    assert passes(name, device) == (find_refusal(name, device) is None)
