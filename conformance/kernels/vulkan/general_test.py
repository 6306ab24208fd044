"""How kernels access memory and share work. The conformance suite checks their values."""

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, normal

NEGATE = """
func.func @main(%x: tensor<?x64xf32>) -> tensor<?x64xf32> {
  %y = arith.negf %x : tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}"""

ADD_AT = """
func.func @main(%table: tensor<?xTYPE>, %at: tensor<?x1xi64>, %new: tensor<?xTYPE>)
    -> tensor<?xTYPE> {
  %0 = tercet.scatter %new into %table[%at] batch_dims [0] index_dims [0] update_dims [-1]
      : tensor<?xTYPE> into tensor<?xTYPE>[tensor<?x1xi64>] {
  ^bb0(%old: TYPE, %term: TYPE):
    %sum = arith.addi %old, %term : TYPE
    tercet.yield %sum : TYPE
  }
  return %0 : tensor<?xTYPE>
}"""

SUMS = """
func.func @main(%x: tensor<?x?xi64>, %a: tensor<?xi64>, %b: tensor<?xi64>)
    -> (tensor<?xi64>, tensor<?xi64>) {
  %rows = linalg.reduce { arith.addi } ins(%x : tensor<?x?xi64>) outs(%a : tensor<?xi64>)
      dimensions = [1]
  %columns = linalg.reduce { arith.addi } ins(%x : tensor<?x?xi64>) outs(%b : tensor<?xi64>)
      dimensions = [0]
  return %rows, %columns : tensor<?xi64>, tensor<?xi64>
}"""


@pytest.mark.parametrize(("flags", "is_wide"), [([], True), (["--disable=alignment"], False)])
def test_alignment_makes_accesses_128_bits_wide(build, flags, is_wide):
    program = build(NEGATE, *flags)
    accesses = [
        line.split()[-1] for line in program.disassemble().splitlines() if "Aligned" in line
    ]
    # The others are of the launch's words.
    assert [each for each in accesses if each != "8"] == ["16" if is_wide else "4"] * 2
    assert ("OpLoad %v4uint" in program.disassemble()) == is_wide
    assert_outputs(program(normal(9, 64)), [-normal(9, 64)], 0, 0)


def test_indices_are_32_bits_wide(build):
    text = build(SUMS).disassemble()
    assert "OpUDiv %uint" in text and "OpUDiv %ulong" not in text and "OpUMod %ulong" not in text


@pytest.mark.parametrize("profile", ["portable", "local"])
@pytest.mark.parametrize(
    ("element", "dtype"), [("i4", ml_dtypes.int4), ("i8", "i1"), ("i16", "i2")]
)
def test_neighbours_in_a_word_do_not_race(build, element, dtype, profile):
    program = build(ADD_AT.replace("TYPE", element), "--donate=0=0", f"--vulkan={profile}")
    is_plain = profile == "local" and element != "i4"
    assert ("OpAtomicAnd" in program.disassemble()) != is_plain
    random = np.random.default_rng(0)
    at, new = random.integers(0, 4099, (50_000, 1)), random.integers(-8, 8, 50_000)
    expected = np.ones(4099, np.int64)
    np.add.at(expected, at[:, 0], new)
    assert_outputs(program(np.ones(4099, dtype), at, new.astype(dtype)), [expected.astype(dtype)])


@pytest.mark.usefixtures("subgroup_size")
def test_reductions_at_any_subgroup_size(build):
    program = build(SUMS)
    for shape in (3, 1), (5, 70), (2, 5001), (3001, 33):
        x = np.random.default_rng(0).integers(-(2**50), 2**50, shape)
        starts = [np.zeros(size, np.int64) for size in shape]
        assert_outputs(program(x, *starts), [x.sum(1), x.sum(0)])


def test_the_first_bad_index_is_named(build):
    at = np.arange(100_000)[:, None] + np.where(np.arange(100_000) == 700, -(2**40), 0)[:, None]
    with pytest.raises(Refused, match=rf"model.mlir:4.* {700 - 2**40} .*\b700\b"):
        build(ADD_AT.replace("TYPE", "i32"))(np.zeros(700, "i4"), at, np.zeros(100_000, "i4"))
