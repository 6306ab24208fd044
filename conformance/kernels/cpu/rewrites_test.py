"""Programs that a plausible rewrite gets wrong."""

import numpy as np
import pytest

from conformance.harness.programs import Refused
from conformance.kernels.cpu.programs import assert_same

X = np.float32([1, 2, 3, 4])


def on_vector(body, result="!v"):
    """A function of %x, a dynamic vector, and %s, the same as a static one."""
    return f"""!v = tensor<?xf32>
    !s = tensor<4xf32>
    #i = affine_map<(i) -> (i)>
    func.func @main(%x: !v, %s: !s) -> {result} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %zero = arith.constant 0.0 : f32
      {body}
      return %r : {result}
    }}"""


ZEROS = "{ ^bb0(%p: index): tensor.yield %zero : f32 }"
CASES = {
    "a loop that grows its tensor": (
        """%none = tensor.empty(%c0) : !v
        %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %none) -> !v {
          %more = tensor.concat dim(0) %t, %s : (!v, !s) -> !v
          scf.yield %more : !v
        }""",
        [1, 2, 3, 4] * 3,
    ),
    "a reduction that also reads its initial value": (
        """%r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>,
            affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
            iterator_types = ["parallel", "reduction"]} ins(%s, %x : !s, !v) outs(%x : !v) {
          ^bb0(%a: f32, %b: f32, %sum: f32):
            %0 = arith.addf %a, %b : f32
            %1 = arith.addf %0, %sum : f32
            linalg.yield %1 : f32
        } -> !v""",
        [15, 20, 25, 30],
    ),
    "a pad inserted with a stride": (
        f"""%empty = tensor.empty() : tensor<10xf32>
        %fill = linalg.fill ins(%zero : f32) outs(%empty : tensor<10xf32>) -> tensor<10xf32>
        %0 = tensor.pad %s low[1] high[0] {ZEROS} : !s to tensor<5xf32>
        %1 = tensor.insert_slice %0 into %fill[0] [5] [2] : tensor<5xf32> into tensor<10xf32>
        %r = tensor.cast %1 : tensor<10xf32> to !v""",
        [0, 0, 1, 0, 2, 0, 3, 0, 4, 0],
    ),
    "a crop and then a pad": (
        f"""%0 = tensor.pad %x low[-2] high[0] {ZEROS} : !v to !v
        %r = tensor.pad %0 low[2] high[0] {ZEROS} : !v to !v""",
        [0, 0, 3, 4],
    ),
    "a pad that only shifts": (
        f"""%0 = tensor.pad %s low[1] high[-1] {ZEROS} : !s to !s
        %r = tensor.cast %0 : !s to !v""",
        [0, 1, 2, 3],
    ),
    "a copy of every other element": (
        """%loop = tensor.empty() : tensor<2xf32>
        %negated = arith.negf %x : !v
        %r = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i)>, #i,
            affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
            ins(%x, %loop : !v, tensor<2xf32>) outs(%negated : !v) {
          ^bb0(%a: f32, %b: f32, %c: f32): linalg.yield %a : f32
        } -> !v""",
        [1, -2, 3, -4],
    ),
    "a fill that converts": (
        """%whole = arith.constant 42 : i32
        %0 = linalg.fill ins(%whole : i32) outs(%x : !v) -> !v
        %1 = tensor.extract %0[%c0] : !v
        %r = tensor.splat %1[%c1] : !v""",
        [42],
    ),
    "an index that is narrowed and widened": (
        """%r = tensor.generate %c3 {
          ^bb0(%i: index):
            %c127 = arith.constant 127 : index
            %0 = arith.addi %i, %c127 : index
            %1 = arith.index_cast %0 : index to i8
            %2 = arith.index_cast %1 : i8 to index
            %3 = arith.index_cast %2 : index to i32
            %4 = arith.sitofp %3 : i32 to f32
            tensor.yield %4 : f32
        } : !v""",
        [127, -128, -127],
    ),
    "unit loops shared by two windows": (
        """%one = tensor.splat %zero : tensor<1x1xf32>
        %out = tensor.splat %zero[%c3] : !v
        %r = linalg.generic {indexing_maps = [affine_map<(m, i, j) -> (i + j)>,
            affine_map<(m, i, j) -> (m + j)>, affine_map<(m, i, j) -> (i, j)>,
            affine_map<(m, i, j) -> (m)>], iterator_types = ["parallel", "reduction", "reduction"]}
            ins(%s, %x, %one : !s, !v, tensor<1x1xf32>) outs(%out : !v) {
          ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
            %0 = arith.addf %a, %b : f32
            linalg.yield %0 : f32
        } -> !v""",
        [2, 3, 4],
    ),
    "a maximum and a power of indices": (
        """%0 = arith.fptosi %x : !v to tensor<?xi64>
        %1 = arith.index_cast %0 : tensor<?xi64> to tensor<?xindex>
        %start = tensor.from_elements %c0 : tensor<index>
        %2 = linalg.reduce { arith.maxsi } ins(%1 : tensor<?xindex>) outs(%start : tensor<index>)
            dimensions = [0]
        %3 = tensor.extract %2[] : tensor<index>
        %4 = math.ipowi %c1, %3 : index
        %5 = arith.addi %3, %4 : index
        %r = tensor.splat %zero[%5] : !v""",
        [0] * 5,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_case(build, name):
    body, expected = CASES[name]
    assert_same(build(on_vector(body))(X, X), [np.float32(expected)])


def test_slice_with_a_dynamic_size_of_one(build):
    body = """%0 = tensor.expand_shape %s [[0, 1, 2]] output_shape [1, 4, 1]
          : !s into tensor<1x4x1xf32>
      %r = tensor.extract_slice %0[0, 0, 0] [%c1, %c3, 1] [1, 1, 1]
          : tensor<1x4x1xf32> to tensor<?x?xf32>"""
    assert_same(build(on_vector(body, "tensor<?x?xf32>"))(X, X), [X[None, :3]])


@pytest.mark.parametrize(
    ("op", "expected"), [("isinf", [0, 0, 1, 0, 0]), ("isnormal", [0, 0, 0, 0, 1])]
)
def test_classification(build, op, expected):
    program = build(on_vector(f"%r = math.{op} %x : !v", "tensor<?xi1>"))
    assert_same(program(np.float32([0, 1e-40, -np.inf, np.nan, -2]), X), [np.bool_(expected)])


def test_other_rounding_is_refused(build):
    with pytest.raises(Refused, match="rounding"):
        build(on_vector("%r = arith.truncf %x toward_zero : !v to tensor<?xf16>", "tensor<?xf16>"))


def test_op_that_only_asserts(build):
    program = build(
        on_vector("""linalg.generic {indexing_maps = [#i], iterator_types = ["parallel"]}
            ins(%x : !v) {
          ^bb0(%a: f32):
            %positive = arith.cmpf ogt, %a, %zero : f32
            cf.assert %positive, "not positive"
            linalg.yield
        }
        %r = arith.negf %x : !v""")
    )
    assert_same(program(X, X), [-X])
    with pytest.raises(Refused, match="not positive"):
        program(X - 3, X)
