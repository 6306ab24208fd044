"""StableHLO in its generic form, which needs no jaxlib. conformance/frameworks has JAX's own."""

import random
import re

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_mlir, normal, tercet


def write(op, operands, result, rest="", attributes=""):
    """A program of one op. `rest` has its attributes and regions."""
    types = [f"tensor<{each}>" for each in operands]
    names = [f"%x{i}" for i in range(len(types))]
    results = ", ".join(f"tensor<{each}>" for each in result.split())
    values = ", ".join(f"%y{i}" for i in range(len(result.split())))
    return f"""module attributes {{{attributes}}} {{
      func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) -> ({results}) {{
        {values} = "stablehlo.{op}"({", ".join(names)}) {rest} : ({", ".join(types)}) -> ({results})
        return {values} : {results}
      }}
    }}"""


def write_region(op, element, result=None, rest=""):
    scalar, result = f"tensor<{element}>", f"tensor<{result or element}>"
    return f"""{{
      ^bb0(%a: {scalar}, %b: {scalar}):
        %c = "stablehlo.{op}"(%a, %b) {rest} : ({scalar}, {scalar}) -> {result}
        "stablehlo.return"(%c) : ({result}) -> ()
    }}"""


ADD = write_region("add", "f32")
LESS = "<{comparison_direction = #stablehlo<comparison_direction LT>}>"
SCATTER = (
    "scatter",
    ["?xf32", "?x1xi32", "?x3xf32"],
    "?xf32",
    f"""<{{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
      scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}> ({ADD})""",
)
GATHER = (
    "gather",
    ["?x?x4xf32", "?x2xui64"],
    "?x2x2xf32",
    """<{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [1],
      operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [2],
      index_vector_dim = 2>, slice_sizes = array<i64: 1, 1, 2>}>""",
)
WINDOW = (
    "reduce_window",
    ["?xf32", "f32"],
    "?xf32",
    f"""<{{window_dimensions = array<i64: 2>, window_strides = array<i64: 2>,
      base_dilations = array<i64: 2>, padding = dense<[[-1, 2]]> : tensor<1x2xi64>}}> ({ADD})""",
)
CONVOLUTION = (
    "convolution",
    ["?x4x2xf32", "2x1x2xf32"],
    "?x3x2xf32",
    """<{dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
      feature_group_count = 2 : i64, batch_group_count = 1 : i64,
      window_reversal = array<i1: true>}>""",
)
SORT = (
    "sort",
    ["?x3xi32"],
    "?x3xi32",
    f"<{{dimension = 0 : i64}}> ({write_region('compare', 'i32', 'i1', LESS)})",
)
DOT = (
    "dot_general",
    ["?x3x2xi8", "3x?xi8"],
    "?x2xi32",
    """<{dot_dimension_numbers = #stablehlo.dot<
      lhs_batching_dimensions = [0], rhs_batching_dimensions = [1],
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}>""",
)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [("", [3, 1, 2, 4, 2]), ("jax.uses_shape_polymorphism = true", [0, 1, 2, 3, 0])],
    ids=["each-element", "whole-windows-for-jax"],
)
def test_a_scatter_drops_what_is_out_of_range(tmp_path, attributes, expected):
    program = compile_mlir(tmp_path, write(*SCATTER, attributes))
    starts = np.int32([[-2], [1], [3], [-5], [2**31 - 1]])
    outputs = program(np.zeros(5, np.float32), starts, np.float32([[1, 2, 3]] * 5))
    assert_outputs(outputs, [np.float32(expected)], 0, 0)


def test_a_gather_moves_its_window_into_range(tmp_path):
    x = normal(2, 3, 4)
    (y,) = compile_mlir(tmp_path, write(*GATHER))(x, np.uint64([[1, 2**64 - 1], [0, 3]]))
    np.testing.assert_array_equal(y, [x[0, 0, [[1, 2], [2, 3]]], x[1, 0, [[0, 2], [1, 3]]]])


X, W, BYTES = normal(2, 4, 2), normal(2, 1, 2), np.int8(normal(4, 3, 2) * 40)
LOWER = np.tril(normal(2, 4, 4)) + 4 * np.eye(4, dtype=np.float32)
LIMITS = np.int32([-(2**31), 7, -7, 5])


@pytest.mark.parametrize(
    ("program", "inputs", "expected"),
    [
        (WINDOW, [np.float32([1, 2, 4]), np.float32(0)], np.float32([2, 4, 0])),
        (CONVOLUTION, [X, W], X[:, :3] * W[1] + X[:, 1:] * W[0]),
        (SORT, [np.int32(BYTES[..., 0])], np.sort(np.int32(BYTES[..., 0]), 0)),
        (
            DOT,
            [BYTES, BYTES[..., 0].T],
            np.einsum("bkn,bk->bn", BYTES, BYTES[..., 0], dtype=np.int32),
        ),
        (
            ("divide", ["4xi32"] * 2, "4xi32"),
            [LIMITS, np.int32([-1, 0, 2, 2])],
            np.int32([-(2**31), -1, -3, 2]),
        ),
        (
            ("remainder", ["4xi32"] * 2, "4xi32"),
            [LIMITS, np.int32([-1, 0, 2, 2])],
            np.int32([0, 7, -1, 1]),
        ),
        (
            ("power", ["4xi32"] * 2, "4xi32"),
            [np.int32([-1, 2, 3, 0]), np.int32([-3, -1, 21, 0])],
            np.int32([-1, 0, 3**21 % 2**32, 1]),
        ),
        (
            ("shift_right_arithmetic", ["4xi32"] * 2, "4xi32"),
            [LIMITS, np.int32([32, -1, 1, 0])],
            np.int32([-1, 0, -4, 5]),
        ),
        (
            ("convert", ["4xf32"], "4xi8"),
            [np.float32([np.nan, 1e9, -np.inf, -2.9])],
            np.int8([0, 127, -128, -2]),
        ),
        (("dot", ["?x2xf32", "2xf32"], "?xf32"), [X[0], W[0, 0]], X[0] @ W[0, 0]),
        (("dot", ["?xf32", "?x2xf32"], "2xf32"), [X[0, :, 0], X[1]], X[0, :, 0] @ X[1]),
        (
            ("broadcast", ["?xi32"], "2x3x?xi32", "<{broadcast_sizes = array<i64: 2, 3>}>"),
            [LIMITS],
            np.tile(LIMITS, (2, 3, 1)),
        ),
        (("bitcast_convert", ["2x4x2xf32"], "2x4xui64"), [X], X.view(np.uint64)[..., 0]),
        (("cholesky", ["?x?x?xf32"], "?x?x?xf32", "<{lower = true}>"), [LOWER @ LOWER.mT], LOWER),
        (
            (
                "triangular_solve",
                ["2x4x4xf32", "2x2x4xf32"],
                "2x2x4xf32",
                "<{left_side = false, lower = true, unit_diagonal = false,"
                " transpose_a = #stablehlo<transpose TRANSPOSE>}>",
            ),
            [LOWER, X.mT @ LOWER.mT],
            X.mT,
        ),
    ],
    ids=lambda each: each[0] if isinstance(each, tuple) else "",
)
def test_ops(tmp_path, program, inputs, expected):
    assert_outputs(compile_mlir(tmp_path, write(*program))(*inputs), [expected])


def draw(tmp_path, element, distribution, first, second):
    rest = f"<{{rng_distribution = #stablehlo<rng_distribution {distribution}>}}>"
    program = compile_mlir(
        tmp_path, write("rng", [element, element, "1xi64"], f"?x{element}", rest)
    )
    return program(first, second, np.int64([9000]))[0]


def test_uniform_integers_reach_each_value_but_the_last(tmp_path):
    drawn = draw(tmp_path, "i8", "UNIFORM", np.int8(-100), np.int8(100))
    np.testing.assert_array_equal(np.unique(drawn), np.arange(-100, 100))


def test_uniform_floats_never_round_up_to_their_end(tmp_path):
    drawn = draw(tmp_path, "f16", "UNIFORM", np.float16(1024), np.float16(1028))
    np.testing.assert_array_equal(np.unique(drawn), [1024, 1025, 1026, 1027])


def test_normal_numbers_have_their_mean_and_deviation(tmp_path):
    drawn = draw(tmp_path, "f32", "NORMAL", np.float32(5), np.float32(2))
    np.testing.assert_allclose([drawn.mean(), drawn.std()], [5, 2], atol=0.08)


def test_potrf_names_the_first_minor_that_fails(tmp_path):
    call = '<{call_target_name = "lapack_spotrf_ffi"}> {mhlo.backend_config = {uplo = 76 : ui8}}'
    program = compile_mlir(tmp_path, write("custom_call", ["2x2x2xf32"], "2x2x2xf32 2xi32", call))
    factors, minors = program(np.float32([[[4, 7], [2, 10]], [[1, 7], [1, 1]]]))
    np.testing.assert_array_equal(factors[0], [[2, 7], [1, 3]])
    np.testing.assert_array_equal(minors, [0, 2])


def write_check(name, kind, result=""):
    return f"""func.func @main(%x: {kind}, %y: {kind}) -> {result or kind} {{
      {"%z =" if result else ""} "stablehlo.custom_call"(%x, %y)
        <{{call_target_name = "check.{name}"}}> : ({kind}, {kind}) -> ({result})
      return {"%z" if result else "%x"} : {result or kind}
    }}"""


TINY, HUGE = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
SAME = [(np.nan, -np.nan), (np.inf, np.inf), (0.0, -0.0)]
APART = [(np.nan, 1), (np.inf, -np.inf), (HUGE, np.inf), (HUGE, -HUGE)]


@pytest.mark.parametrize(
    ("name", "agreeing", "differing"),
    [
        ("expect_eq", SAME[1:], [SAME[0], (1, 1 + 2**-23)]),
        ("expect_almost_eq", [*SAME, (5, 5.0009)], [*APART, (5, 5.0011)]),
        (
            "expect_close",
            [*SAME, (-1, -1 - 3 * 2**-23), (-TINY, 2 * TINY)],
            [*APART, (1, 1 + 4 * 2**-23), (-2 * TINY, 2 * TINY)],
        ),
    ],
)
def test_an_expectation_counts_what_differs(tmp_path, name, agreeing, differing):
    program = compile_mlir(tmp_path, write_check(name, "tensor<?xf32>"))
    program(*np.float32(agreeing).T)
    pairs = agreeing + differing
    with pytest.raises(Refused, match=f"{name} fails at {len(differing)} of {len(pairs)} elements"):
        program(*np.float32(pairs).T)


def test_check_eq_gives_its_verdict(tmp_path):
    program = compile_mlir(tmp_path, write_check("eq", "tensor<4xi32>", "tensor<i1>"))
    assert program(LIMITS, LIMITS) == [True]
    assert program(LIMITS, LIMITS + np.int32([0, 0, 1, 0])) == [False]


def test_a_program_of_constants_checks_itself(tmp_path):
    def write_program(expected):
        kind = "tensor<2xbf16>"
        return f"""func.func @main() -> {kind} {{
          %x = "stablehlo.constant"() <{{value = dense<[4.0, 9.0]> : {kind}}}> : () -> {kind}
          %y = "stablehlo.constant"() <{{value = dense<{expected}> : {kind}}}> : () -> {kind}
          %z = "stablehlo.sqrt"(%x) : ({kind}) -> {kind}
          "stablehlo.custom_call"(%z, %y) <{{call_target_name = "check.expect_close"}}>
            : ({kind}, {kind}) -> ()
          return %z : {kind}
        }}"""

    assert compile_mlir(tmp_path, write_program([2.0, 3.0]))()[0].tolist() == [2, 3]
    with pytest.raises(Refused, match="fails at 1 of 2 elements"):
        compile_mlir(tmp_path, write_program([2.0, 3.5]))()


def test_a_counter_wraps_as_any_integer_does(tmp_path):
    state, scalar = (
        "tensor<i32>, tensor<i32>, tensor<i32>",
        "(tensor<i32>, tensor<i32>) -> tensor<i32>",
    )
    block = "^bb0(%i: tensor<i32>, %end: tensor<i32>, %total: tensor<i32>):"
    regions = f"""({{ {block}
      %goes = "stablehlo.compare"(%i, %end) {LESS} : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "stablehlo.return"(%goes) : (tensor<i1>) -> ()
    }}, {{ {block}
      %one = "stablehlo.constant"() <{{value = dense<1> : tensor<i32>}}> : () -> tensor<i32>
      %next = "stablehlo.add"(%i, %one) : {scalar}
      %square = "stablehlo.multiply"(%i, %i) : {scalar}
      %sum = "stablehlo.add"(%total, %square) : {scalar}
      "stablehlo.return"(%next, %end, %sum) : ({state}) -> ()
    }})"""
    program = compile_mlir(tmp_path, write("while", ["i32"] * 3, "i32 i32 i32", regions))
    counts = np.arange(99_997, 100_000, dtype=np.int32)
    assert_outputs(
        program(*np.int32([99_997, 100_000, 0])),
        np.int32([100_000, 100_000, (counts**2).sum(dtype=np.int32)]),
    )
    assert_outputs(program(*np.int32([5, 2, 1])), np.int32([5, 2, 1]))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (("abs", ["2xcomplex<f32>"], "2xf32"), "complex numbers are not supported"),
        (
            ("custom_call", ["2xf32"], "2xf32", '<{call_target_name = "lapack_sgetrf_ffi"}>'),
            "custom call @lapack_sgetrf_ffi",
        ),
        (("all_reduce", ["2xf32"], "2xf32"), "the op stablehlo.all_reduce is not supported"),
        (("add", ["2xf32", "3xf32"], "2xf32"), "is 3; expected 2"),
        (("add", ["2xf32", "2xi32"], "2xf32"), "other element types"),
        (
            ("transpose", ["2x3xf32"], "3x2xf32", "<{permutation = array<i64: 1, 1>}>"),
            "distinct dimensions",
        ),
    ],
)
def test_refusals(tmp_path, program, message):
    with pytest.raises(Refused, match=message):
        compile_mlir(tmp_path, write(*program))


def test_the_pretty_form_says_how_to_convert_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_PYTHON", str(tmp_path / "absent"))
    with pytest.raises(Refused, match=r"pip install jaxlib.*--mlir-print-op-generic"):
        compile_mlir(
            tmp_path,
            "func.func @main(%x: tensor<f32>) { %y = stablehlo.abs %x : tensor<f32> return }",
        )


@pytest.mark.parametrize(
    "program", [SCATTER, GATHER, WINDOW, CONVOLUTION, SORT, DOT], ids=lambda each: each[0]
)
def test_a_damaged_op_never_crashes_the_compiler(tmp_path, monkeypatch, program):
    """No verifier has seen it. `tercet` fails the test for a crash."""
    monkeypatch.setenv("TERCET_PYTHON", str(tmp_path / "absent"))
    draws, refused = random.Random(0), 0
    for _ in range(25):
        op, operands, result, rest = program
        parts = re.split(r"(?<![a-z\d])(\d+|\?)", "|".join([*operands, result, rest]))
        parts[draws.randrange(1, len(parts), 2)] = draws.choice(["0", "1", "2", "5", "1x1", "1, 0"])
        *operands, result, rest = "".join(parts).split("|")
        (model := tmp_path / "model.mlir").write_text(write(op, operands, result, rest))
        try:
            tercet("compile", model, "-o", tmp_path / "model.tct")
        except Refused as error:
            assert "fault in Tercet" not in str(error), model.read_text()
            refused += 1
    assert refused > 0
