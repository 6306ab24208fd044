"""Ifs of which import can keep only one branch."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_onnx, normal, parse_onnx


def squeeze(x, y):
    """As PyTorch exports `y = x.squeeze(1)`."""
    return f"""
      shape_{y} = Shape({x})
      size_{y} = Gather(shape_{y}, one)
      is_unit_{y} = Equal(size_{y}, one)
      [squeeze_{y}] {y} = If(is_unit_{y}) <
        then_branch = t () => (then_{y}) {{ then_{y} = Squeeze({x}, one) }},
        else_branch = e () => (else_{y}) {{ else_{y} = Identity({x}) }}>"""


def build(directory, signature, nodes):
    return compile_onnx(
        directory, parse_onnx(f"g {signature} <int64[1] one = {{1}}> {{ {nodes} }}")
    )


def test_declared_rank_chooses_the_branch(tmp_path):
    program = build(tmp_path, "(float[n,c] x) => (float[n] y)", squeeze("x", "y"))
    assert_outputs(program(normal(3, 1)), [normal(3, 1)[:, 0]])
    with pytest.raises(Refused, match=r'"squeeze_y" \(If\): this call takes the else branch'):
        program(normal(3, 2))
    program = build(tmp_path, "(float[n,c] x) => (float[n,c] y)", squeeze("x", "y"))
    assert_outputs(program(normal(3, 2)), [normal(3, 2)])
    with pytest.raises(Refused, match="this call takes the then branch"):
        program(normal(3, 1))


def test_later_nodes_choose_the_branches(tmp_path):
    nodes = f"""{squeeze("x", "a")} {squeeze("x", "b")} {squeeze("w", "c")}
      both = Concat<axis = 0>(a, b)
      turned = Transpose<perm = [1, 0]>(both)
      flat = Transpose<perm = [0]>(c)"""
    program = build(tmp_path, "(float[n,k] x, float[m,j] w) => (turned, flat)", nodes)
    x, w = normal(3, 2), normal(4, 1)
    assert_outputs(program(x, w), [np.concatenate([x, x]).T, w[:, 0]])


def test_choice_inside_a_branch(tmp_path):
    nodes = f"""y = If(c) <
      then_branch = t () => (turned) {{ {squeeze("x", "a")} turned = Transpose<perm = [1, 0]>(a) }},
      else_branch = e () => (same) {{ same = Identity(x) }}>"""
    program, x = build(tmp_path, "(float[n,k] x, bool c) => (y)", nodes), normal(3, 2)
    assert_outputs(program(x, np.True_), [x.T])
    assert_outputs(program(x, np.False_), [x])


def test_branch_that_can_never_run(tmp_path):
    nodes = """y = If(c) <then_branch = t () => (a) { [doomed] a = Squeeze(x, one) },
                          else_branch = e () => (b) { b = Neg(x) }>"""
    program, x = build(tmp_path, "(float[n,2] x, bool c) => (y)", nodes), normal(3, 2)
    assert_outputs(program(x, np.False_), [-x])
    with pytest.raises(Refused, match=r'"doomed" \(Squeeze\): axis 1 has size 2'):
        program(x, np.True_)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("Squeeze(x, one)", "MatMul(x, one)", "element type int64"),
        ("Squeeze(x, one)", "Transpose<perm = [0]>(x)", "axis 1 has size 2"),
        ("Neg(x)", "Neg(nothing)", 'gives "nothing"'),
        ("Neg(x)", "Shape(x)", "float in one branch and int64 in the other"),
    ],
)
def test_broken_if_is_refused_when_compiling(first, second, message, tmp_path):
    nodes = f"""y = If(c) <then_branch = t () => (a) {{ a = {first} }},
                           else_branch = e () => (b) {{ b = {second} }}>"""
    with pytest.raises(Refused, match=message):
        build(tmp_path, "(float[n,2] x, bool c) => (y)", nodes)


def test_error_after_many_choices_is_the_real_one(tmp_path):
    nodes = "".join(squeeze("x", f"a{i}") for i in range(40)) + " y = Softmax<axis = 5>(x)"
    with pytest.raises(Refused, match="axis 5 is out of range"):
        build(tmp_path, "(float[n,k] x) => (y)", nodes)
