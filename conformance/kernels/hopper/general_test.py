"""How the general path accesses memory. The conformance suite checks its values."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, normal

NEGATE = """
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = arith.negf %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""

ADD_ROWS = """
func.func @main(%table: tensor<?x64xf32>, %at: tensor<?x1xi64>, %rows: tensor<?x64xf32>)
    -> tensor<?x64xf32> {
  %0 = tercet.scatter %rows into %table[%at] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<?x64xf32> into tensor<?x64xf32>[tensor<?x1xi64>] {
  ^bb0(%old: f32, %new: f32):
    %sum = arith.addf %old, %new : f32
    tercet.yield %sum : f32
  }
  return %0 : tensor<?x64xf32>
}"""


def list_widths(program, counter):
    counts = np.sum([launch[counter]["accesses"] for launch in program.launches], 0)
    return [2**power for power in np.flatnonzero(counts)]


@pytest.mark.parametrize(
    ("shape", "flags", "width"),
    [((9, 36), [], 16), ((9, 35), [], 4), ((9, 36), ["--disable=alignment"], 4)],
)
def test_a_wide_version_is_chosen_at_launch(build, shape, flags, width):
    program = build(NEGATE, *flags)
    assert_outputs(program(normal(*shape)), [-normal(*shape)], 0, 0)
    assert list_widths(program, "global_reads") == list_widths(program, "global_writes") == [width]


@pytest.mark.parametrize("count", [8, 3000])
def test_duplicates_are_added_in_order_and_in_place(build, count):
    program = build(ADD_ROWS, "--donate=0=0")
    table, rows = normal(20000, 64), normal(count, 64)
    at = np.random.default_rng(0).integers(-3, 3, (count, 1))
    expected = table.copy()
    np.add.at(expected, at[:, 0], rows)
    assert_outputs(program(table, at, rows), [expected], 0, 0)
    assert program.count("global_writes") < table.nbytes / 2


def test_the_first_bad_index_is_named(build):
    at = np.arange(1000)[:, None]
    with pytest.raises(Refused, match=r"model.mlir:4.*\b700\b.*\b700\b"):
        build(ADD_ROWS)(normal(700, 64), at, normal(1000, 64))
