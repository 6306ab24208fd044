"""Ops that only the general path runs, updates in place, and run-time checks."""

import numpy as np
import pytest
from onnx.helper import make_node

from conformance.harness.programs import Refused
from conformance.kernels.cpu.programs import assert_same, make_model, whole

HEADER = """
!v = tensor<?xf32>
!m = tensor<?x?xf32>
#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
"""
FLAGS = [[], ["--disable=fusion", "--disable=in-place"], ["--disable=vectorization"]]


@pytest.fixture(params=FLAGS, ids=" ".join)
def mlir(build, request):
    return lambda text, *flags: build(HEADER + text, *request.param, *flags)


def test_overlapping_writes_run_in_order(mlir):
    program = mlir("""func.func @main(%x: !m, %y: !v) -> (!v, !v) {
      %0 = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> (2 * i + j)>],
          iterator_types = ["parallel", "parallel"]} ins(%x : !m) outs(%y : !v) {
        ^bb0(%a: f32, %b: f32): linalg.yield %a : f32
      } -> !v
      return %0, %y : !v, !v
    }""")
    x, y = whole(3, 4), whole(11)
    expected = y.copy()
    for i in range(3):
        expected[2 * i : 2 * i + 4] = x[i]
    assert_same(program(x, y), [expected, y])
    with pytest.raises(Refused, match="has size 7, but is indexed from 0 to 7"):
        program(x, whole(7))


def test_reduction_that_depends_on_order(mlir):
    program = mlir("""func.func @main(%x: !m, %y: !v) -> !v {
      %0 = linalg.generic {indexing_maps = [#ij, #row], iterator_types = ["parallel", "reduction"]}
          ins(%x : !m) outs(%y : !v) {
        ^bb0(%a: f32, %b: f32):
          %1 = arith.subf %a, %b : f32
          linalg.yield %1 : f32
      } -> !v
      return %0 : !v
    }""")
    for rows, columns in [(43, 9), (3, 0), (1, 70)]:
        x, expected = whole(rows, columns), whole(rows)
        for column in x.T:
            expected = column - expected
        assert_same(program(x, whole(rows)), [expected])
    with pytest.raises(Refused, match="dimension 0 of operand 1 should be 3, but is 4"):
        program(whole(3, 2), whole(4))


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize(
    ("element", "dtype"), [("i8", np.int8), ("f16", np.float16), ("f64", np.float64)]
)
def test_a_padded_transpose_keeps_every_bit(build, element, dtype, cpu):
    t = f"tensor<?x?x?x{element}>"
    program = build(
        f"""func.func @main(%x: {t}, %to: {t}, %zero: {element}) -> ({t}, {t}) {{
          %0 = linalg.transpose ins(%x : {t}) outs(%to : {t}) permutation = [2, 1, 0]
          %1 = linalg.transpose ins(%x : {t}) outs(%to : {t}) permutation = [2, 1, 0]
          %2 = tensor.pad %1 low[2, 0, 1] high[0, 1, 3] {{
            ^bb0(%i: index, %j: index, %k: index):
              tensor.yield %zero : {element}
          }} : {t} to {t}
          return %0, %2 : {t}, {t}
        }}""",
        f"--cpu={cpu}",
    )
    assert "general in squares" in program.paths()
    for shape in (0, 2, 3), (3, 2, 0), (1, 1, 1), (16, 1, 32), (3, 5, 37), (300, 3, 70):
        bits = np.random.default_rng(0).bytes(np.prod(shape) * np.dtype(dtype).itemsize)
        x = np.frombuffer(bits, dtype).reshape(shape)
        turned, padded = program(x, np.zeros(shape[::-1], dtype), dtype(0))
        assert turned.tobytes() == x.T.tobytes()
        assert padded.tobytes() == np.pad(x.T, [(2, 0), (0, 1), (1, 3)]).tobytes()


def test_long_reductions(mlir):
    program = mlir("""func.func @main(%x: !m, %y: tensor<f32>, %z: !v) -> (tensor<f32>, !v) {
      %0 = linalg.reduce { arith.addf } ins(%x : !m) outs(%y : tensor<f32>) dimensions = [0, 1]
      %1 = linalg.reduce { arith.maximumf } ins(%x : !m) outs(%z : !v) dimensions = [1]
      return %0, %1 : tensor<f32>, !v
    }""")
    for shape in [(0, 4), (2, 0), (1, 1), (3, 400_003), (100_003, 3)]:
        x, z = whole(*shape), whole(shape[0])
        expected = [x.sum() + np.float32(2), np.maximum(z, x.max(1, initial=-np.inf))]
        assert_same(program(x, np.float32(2), z), expected)
    x = whole(2, 100)
    x[1, 77] = np.nan
    assert_same(program(x, np.float32(0), np.float32([9, 9])), [x.sum(), np.float32([9, np.nan])])


def test_whole_tensor_in_parts(mlir):
    program = mlir("""func.func @main(%x: !m, %y: !m, %start: tensor<f32>) -> tensor<f32> {
      %0 = arith.subf %x, %y : !m
      %1 = linalg.reduce { arith.addf } ins(%0 : !m) outs(%start : tensor<f32>) dimensions = [0, 1]
      return %1 : tensor<f32>
    }""")
    for shape in [(0, 3), (1, 31), (1, 32), (11, 3), (1009, 997)]:
        x, y = whole(*shape), abs(whole(*shape))
        assert_same(program(x, y, np.float32(5)), [(x - y).sum() + np.float32(5)])
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    assert_same(program(x, y, np.float32(0), threads=1), program(x, y, np.float32(0), threads=5))


def test_whole_tensor_by_rows(mlir):
    """A sum that the same tensor is then shifted by."""
    program = mlir("""!r = tensor<?x70xf32>
    func.func @main(%x: !r, %start: tensor<f32>) -> !r {
      %0 = linalg.reduce { arith.addf } ins(%x : !r) outs(%start : tensor<f32>) dimensions = [0, 1]
      %1 = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> ()>, #ij],
          iterator_types = ["parallel", "parallel"]} ins(%x, %0 : !r, tensor<f32>) outs(%x : !r) {
        ^bb0(%a: f32, %sum: f32, %b: f32):
          %2 = arith.subf %a, %sum : f32
          linalg.yield %2 : f32
      } -> !r
      return %1 : !r
    }""")
    for rows in 0, 1, 9, 4001:
        x = whole(rows, 70)
        assert_same(program(x, np.float32(5)), [x - (x.sum() + np.float32(5))])


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "LpNormalization"])
def test_groups_of_rows_change_no_bit(build, operator):
    model = make_model([make_node(operator, ["x"], ["y"])], {"x": [*"abc"]}, {"y": 3}, {})
    grouped, single = build(model), build(model, "--disable=row-groups")
    assert grouped.paths() == ["general by rows, in groups"] != single.paths()
    for shape in (1, 1, 1), (3, 7, 5), (2, 301, 300), (5, 3, 1025), (0, 2, 3):
        x = whole(*shape) + 0.5
        assert_same(grouped(x), single(x))


def test_indices_are_checked_only_where_they_are_used(mlir):
    program = mlir("""func.func @main(%table: !v, %at: tensor<?xi32>, %out: !v) -> !v {
      %zero = arith.constant 0 : i32
      %0 = linalg.generic {indexing_maps = [#i, #i], iterator_types = ["parallel"]}
          ins(%at : tensor<?xi32>) outs(%out : !v) {
        ^bb0(%a: i32, %old: f32):
          %wanted = arith.cmpi sge, %a, %zero : i32
          %1 = scf.if %wanted -> f32 {
            %index = arith.index_cast %a : i32 to index
            %element = tensor.extract %table[%index] : !v
            scf.yield %element : f32
          } else {
            scf.yield %old : f32
          }
          linalg.yield %1 : f32
      } -> !v
      return %0 : !v
    }""")
    table, at, old = whole(5), whole(101).astype(np.int32), whole(202)[::2]
    assert_same(program(table, at, old), [np.where(at >= 0, table[at], old)])
    assert_same(program(whole(0), np.full(101, -9, np.int32), old), [old])
    at[99] = 5
    with pytest.raises(Refused, match=r"mlir:\d+:\d+: index 5 is out of range .* size 5"):
        program(table, at, old)


def test_loop_in_a_body(mlir):
    program = mlir("""func.func @main(%x: !v) -> !v {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %n = tensor.dim %x, %c0 : !v
      %0 = tensor.generate %n {
        ^bb0(%i: index):
          %1 = scf.for %j = %c0 to %i step %c1 iter_args(%sum = %zero) -> f32 {
            %term = tensor.extract %x[%j] : !v
            %next = arith.addf %sum, %term : f32
            scf.yield %next : f32
          }
          tensor.yield %1 : f32
      } : !v
      return %0 : !v
    }""")
    x = whole(300)
    assert_same(program(x), [x.cumsum() - x])


@pytest.mark.parametrize("donation", [[], ["--donate=0=0"]])
def test_updates_in_a_loop_leave_what_is_still_needed(mlir, donation):
    program = mlir(
        """func.func @main(%x: !m, %steps: index) -> (!m, !m) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = tensor.dim %x, %c1 : !m
      %0:2 = scf.for %i = %c0 to %steps step %c1 iter_args(%now = %x, %before = %x) -> (!m, !m) {
        %row = tensor.extract_slice %now[%i, 0] [1, %n] [1, 1] : !m to !v
        %twice = arith.addf %row, %row : !v
        %below = arith.addi %i, %c1 : index
        %next = tensor.insert_slice %twice into %now[%below, 0] [1, %n] [1, 1] : !v into !m
        scf.yield %next, %now : !m, !m
      }
      return %0#0, %0#1 : !m, !m
    }""",
        *donation,
    )
    x = whole(4, 19)
    states = [x, x]
    for step in range(4):
        assert_same(program(x, np.int64(step)), [states[-1], states[-2]])
        states.append(states[-1].copy())
        states[-1][step + 1 : step + 2] = 2 * states[-1][step]
    with pytest.raises(Refused, match="has size 4, but is sliced from 4 to 4"):
        program(x, np.int64(4))


def test_sizes_that_cannot_be_had(build):
    program = build(
        HEADER
        + """func.func @main(%rows: index, %columns: index, %value: f32) -> !v {
      %0 = tensor.splat %value[%rows, %columns] : !m
      %1 = tensor.collapse_shape %0 [[0, 1]] : !m into !v
      return %1 : !v
    }"""
    )
    assert_same(program(np.int64(2), np.int64(3), np.float32(7)), [np.full(6, 7, np.float32)])
    for rows, columns, cause in [
        (2**32, 2**32, "overflow"),
        (2**25, 2**25, "alloc"),
        (-1, -1, "neg"),
    ]:
        with pytest.raises(Refused, match=cause):
            program(np.int64(rows), np.int64(columns), np.float32(7))
    with pytest.raises(Refused, match="overflows 64 bits"):
        build("""!t = tensor<4294967296x4294967296xf32>
          func.func @main(%x: !t) -> !t { return %x : !t }""")
