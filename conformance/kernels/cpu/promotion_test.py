"""Which buffers of a kernel are on the stack."""

import re

import numpy as np
import pytest
from onnx import helper

from conformance.harness.programs import assert_outputs, normal
from conformance.kernels.cpu.programs import make_model


@pytest.mark.parametrize(
    ("declared", "size", "flags", "is_promoted"),
    [
        (100, 100, [], True),
        (100, 100, ["--disable=buffer-promotion"], False),
        ("columns", 100, [], False),
        (3_000_000, 3_000_000, [], False),
    ],
)
def test_row_of_softmax(build, tmp_path, declared, size, flags, is_promoted):
    """The last softmax keeps its powers in the result, so it takes two to need a buffer."""
    nodes = [helper.make_node("Softmax", [given], [made]) for given, made in ("xs", "sy")]
    model = make_model(nodes, {"x": [2, declared]}, {"y": 2}, {})
    call = build(model, f"--dump={tmp_path}/dump", *flags)
    kernels = "".join(path.read_text() for path in tmp_path.glob("dump/*.ll"))
    # A group of 8 rows.
    assert bool(re.search(r"alloca \[?(3200 x i8|i8, i64 3200)", kernels)) == is_promoted
    x = normal(2, size)
    powers = np.exp(x.astype(float))
    powers = np.exp(powers / powers.sum(1, keepdims=True))
    assert_outputs(call(x), [(powers / powers.sum(1, keepdims=True)).astype(np.float32)], 1e-4, 0)
