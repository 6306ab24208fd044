"""The list of refusals, and the page that goes with it."""

import re

import pytest

from conformance.onnx import nodes
from conformance.onnx.nodes import NAMES, REFUSALS, find_refusal, parse_refusals, passes
from conformance.onnx.support import PAGE, write_page


def test_refusals_name_real_cases():
    assert {refusal.case for refusal in REFUSALS} <= set(NAMES)


def test_page_agrees_with_the_list():
    page = PAGE.read_text()
    devices = re.search(r"\| Operator \| Tests \| (.*) \|", page)[1].split(" | ")
    passing = {d: {case for case in NAMES if find_refusal(case, d) is None} for d in devices}
    assert page == write_page(passing), "run //conformance:onnx_support"


def test_list_is_held_to_its_word(monkeypatch):
    text = "[too slow] on cpu vulkan\ntest_abs\ntest_adam\n"
    monkeypatch.setattr(nodes, "REFUSALS", parse_refusals(text))
    assert passes("test_abs", "reference")
    with pytest.raises(AssertionError, match="passes, although it is listed"):
        passes("test_abs", "cpu")
    for device in ("cpu", "reference"):
        with pytest.raises(AssertionError, match="it is refused"):
            passes("test_adam", device)
