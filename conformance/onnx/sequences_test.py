"""Sequences and optionals, whose structure is known when compiling."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_onnx, normal, parse_onnx


def build(folder, body, inputs="float[N, 5] x"):
    numbers = "int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}"
    return compile_onnx(folder, parse_onnx(f"g ({inputs}) => (y) <{numbers}> {{ {body} }}"))


X = normal(3, 5)
SPLIT = "s = SplitToSequence<axis = 1>(x, two)\n"
COLUMNS = "s = SplitToSequence<axis = 1, keepdims = 0>(x)\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            SPLIT + "a = SequenceAt(s, zero) b = SequenceAt(s, one) y = Mul(a, b)",
            [X[:, :2] * X[:, 2:4]],
        ),
        (SPLIT + "y = SequenceAt(s, last)", [X[:, 4:]]),
        (SPLIT + "y = SequenceLength(s)", [np.int64(3)]),
        (SPLIT + "y = SequenceErase(s, one)", [X[:, :2], X[:, 4:]]),
        (
            SPLIT + "t = SequenceInsert(s, x, last) y = ConcatFromSequence<axis = -1>(t)",
            [np.hstack([X[:, :4], X, X[:, 4:]])],
        ),
        (COLUMNS + "y = ConcatFromSequence<axis = 0, new_axis = 1>(s)", [X.T]),
        (
            SPLIT + "y = SequenceMap<body = f (p) => (q) { q = Neg(p) }>(s)",
            [-X[:, :2], -X[:, 2:4], -X[:, 4:]],
        ),
        ("o = Optional(x) p = Identity(o) y = OptionalGetElement(p)", [X]),
        ("o = Optional<type = float[1]>() y = OptionalHasElement(o)", [np.False_]),
        (
            """e = SequenceEmpty()
            s, t = Loop<body = f (int64 i, bool go, before) => (on, after, count) {
              on = Identity(go)
              column = Gather<axis = 1>(x, i)
              after = SequenceInsert(before, column, zero)
              count = SequenceLength(after)
            }>(two, "", e)
            y = SequenceInsert(s, x)""",
            [X[:, 1], X[:, 0], X],
        ),
    ],
)
def test_operators(tmp_path, body, expected):
    assert_outputs(build(tmp_path, body)(X), expected, 0, 0)


def test_a_position_may_be_data_among_tensors_of_one_shape(tmp_path):
    program = build(tmp_path, COLUMNS + "y = SequenceAt(s, i)", "float[N, 5] x, int64 i")
    assert_outputs(program(X, np.int64(-2)), [X[:, 3]], 0, 0)
    with pytest.raises(Refused, match="out of range"):
        program(X, np.int64(5))


BRANCHES = """y = If<then_branch = a () => (p) {{ p = SplitToSequence<axis = 1>(x, two) }},
  else_branch = b () => (q) {{ q = SequenceConstruct({}) }}>(c)"""


def test_branches_give_sequences_of_one_length(tmp_path):
    program = build(tmp_path, BRANCHES.format("x, x, x"), "float[N, 5] x, bool c")
    assert_outputs(program(X, np.True_), np.split(X, [2, 4], 1), 0, 0)
    assert_outputs(program(X, np.False_), [X] * 3, 0, 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (BRANCHES.format("x"), "depends on the branch"),
        ("y = SplitToSequence(x)", "number of parts must be known"),
        (SPLIT + "y = Relu(s)", "a sequence"),
        ("y = SequenceAt(x, zero)", "must be a sequence"),
        ("s = SequenceConstruct(x) y = SequenceAt(s, one)", "out of range for a sequence of 1"),
        ("s = SequenceConstruct(x) y = SequenceInsert(s, one)", "one element type"),
        ("o = Optional<type = float[1]>() y = OptionalGetElement(o)", "the optional is empty"),
        ("y = Optional<type = float[1]>()", "empty optional"),
        (
            SPLIT + 'y = Loop<body = f (int64 i, bool go, p) => (go, p) {}>("", c, s)',
            "must end when compiling",
        ),
    ],
)
def test_refusals(tmp_path, body, message):
    with pytest.raises(Refused, match=message):
        build(tmp_path, body, "float[N, 5] x, bool c")
