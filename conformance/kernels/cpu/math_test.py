"""The accuracy that docs/semantics.md states."""

import math
import re

import numpy as np
import pytest

from conformance.kernels.cpu.programs import assert_same

SPECIAL = [0, -0.0, np.inf, -np.inf, np.nan, 1e-45, 1e-38, 3.4e38, -3.4e38, 88.72, 88.73, -103.9]
FUNCTIONS = {
    "exp": (np.exp, 2),
    "erf": (np.vectorize(math.erf), 8),
    "tanh": (np.tanh, 8),
    "log": (np.log, 2),
    "log1p": (np.log1p, 2),
    "expm1": (np.expm1, 2),
    **{name: (getattr(np, name), 2) for name in ("exp2", "log2", "log10", "cbrt")},
    **{name: (getattr(np, name), 2) for name in ("sin", "cos", "sinh", "cosh")},
    "tan": (np.tan, 4),
    **{f"a{f}": (getattr(np, f"arc{f}"), 2) for f in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "erfc": (np.vectorize(math.erfc), 2),
    "sqrt": (np.sqrt, 0.5),
}


def apply_each(ops, element, operands):
    tensor = f"tensor<?x{element}>"
    types = ", ".join([tensor] * len(ops))
    body = "\n".join(f"%{i} = {op} {', '.join(operands)} : {tensor}" for i, op in enumerate(ops))
    return f"""func.func @main({", ".join(f"{x}: {tensor}" for x in operands)}) -> ({types}) {{
      {body}
      return {", ".join(f"%{i}" for i in range(len(ops)))} : {types}
    }}"""


def assert_within(actual, exact, ulps, name):
    rounded = exact.astype(actual.dtype)
    ordinary = np.isfinite(rounded) & (exact != 0)
    np.testing.assert_array_equal(actual[~ordinary], rounded[~ordinary], name)
    errors = abs(actual - exact)[ordinary] / np.spacing(abs(rounded[ordinary]))
    assert errors.max() <= ulps, name


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f16", np.float16)])
@np.errstate(all="ignore")
def test_functions(build, element, dtype, cpu):
    anywhere = np.arange(0, 2**32, 20011).astype(np.uint32).view(np.float32)
    dense = [np.linspace(-10, 10, 200_001), np.linspace(-105, 90, 100_001)]
    x = np.concatenate([SPECIAL, anywhere, *dense]).astype(dtype)
    program = build(apply_each([f"math.{f}" for f in FUNCTIONS], element, ["%x"]), "--cpu", cpu)
    for actual, (name, (function, ulps)) in zip(program(x), FUNCTIONS.items(), strict=True):
        assert_within(actual, function(x.astype(float)), ulps if element == "f32" else 1, name)
        if name in ("erf", "tanh"):
            assert np.nanmax(abs(actual)) == 1
            assert np.signbit(actual[1])


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@np.errstate(all="ignore")
def test_functions_of_two_operands(build, cpu):
    random = np.random.default_rng(0)
    corners = np.meshgrid(*[[*SPECIAL, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2**24 + 2]] * 2)
    anywhere = random.integers(0, 2**32, (2, 100_000), np.uint32).view(np.float32)
    near = random.standard_normal((2, 100_000)) * [[2], [30]]
    x, y = np.hstack([np.reshape(corners, (2, -1)), anywhere, near, near.round()], dtype=np.float32)
    program = build(apply_each(["math.powf", "math.atan2"], "f32", ["%x", "%y"]), "--cpu", cpu)
    for actual, function in zip(program(x, y), [np.power, np.arctan2], strict=True):
        assert_within(actual, function(x.astype(float), y.astype(float)), 2, function.__name__)


def test_no_function_calls_the_c_library(build, tmp_path):
    """But for the reduction of a huge angle."""
    build(apply_each([f"math.{f}" for f in FUNCTIONS], "f32", ["%x"]), "--dump", tmp_path / "dump")
    assembly = "".join(file.read_text() for file in (tmp_path / "dump").glob("k*.s"))
    assert set(re.findall(r"call\w*\s+\*?(\w+)", assembly)) <= {"sin", "cos"}


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@np.errstate(all="ignore")
def test_half_arithmetic_rounds_once(build, cpu):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    y = np.random.default_rng(0).permutation(x)
    ops = ["arith.addf", "arith.mulf", "arith.divf", "arith.maximumf"]
    program = build(apply_each(ops, "f16", ["%x", "%y"]), "--cpu", cpu)
    assert_same(program(x, y), [x + y, x * y, x / y, np.maximum(x, y)])


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_extrema_order_zeros_and_keep_nan(build, element, dtype, cpu):
    ordered = np.array([-np.inf, -3, -1e-45, -0.0, 0, 1e-45, 2, np.inf, np.nan], dtype)
    i, j = np.indices((9, 9)).reshape(2, -1)
    ops = ["arith.maximumf", "arith.minimumf"]
    actual = build(apply_each(ops, element, ["%x", "%y"]), "--cpu", cpu)(ordered[i], ordered[j])
    most, is_number = ordered[np.maximum(i, j)], np.maximum(i, j) < 8
    expected = [most, np.where(is_number, ordered[np.minimum(i, j)], most)]
    assert_same(actual, expected)
    assert_same(np.signbit(actual)[:, is_number], np.signbit(expected)[:, is_number])


def test_integer_division_never_traps(build):
    ops = ["arith.divsi", "arith.remsi", "arith.floordivsi", "arith.ceildivsi", "arith.divui"]
    least = -(2**31)
    x, y = np.int32([7, -7, 5, least, 9]), np.int32([2, 2, 0, -1, -1])
    expected = [
        [3, -3, 0, least, -9],
        [1, -1, 0, 0, 0],
        [3, -4, 0, least, -9],
        [4, -3, 0, least, -9],
        [3, 2**31 - 4, 0, 0, 0],
    ]
    assert_same(build(apply_each(ops, "i32", ["%x", "%y"]))(x, y), np.int32(expected))
