"""The device's own exponential and division, where they are used, change no bit of a result."""

import numpy as np
import pytest

ALL_BITS = np.arange(2**16, dtype=np.uint16)
SIGMOID = "%r = arith.divf %one, %sum : f32"
SWISH = "%r = arith.divf %x, %sum : f32"
GATED = """%s = arith.divf %one, %sum : f32
    %m = arith.mulf %x, %s : f32
    %r = arith.mulf %m, %y : f32"""


def write_program(formula, given, narrow):
    """Its inputs are the bits of `given` numbers. It gives those of `%r`, once rounded."""
    bits = "i32" if given == "f32" else "i16"
    widen = "arith.bitcast" if given == "f32" else "arith.extf"
    return f"""func.func @main(%xs: tensor<?x{bits}>, %ys: tensor<?x{bits}>) -> tensor<?xi16> {{
      %first = arith.constant 0 : index
      %size = tensor.dim %xs, %first : tensor<?x{bits}>
      %empty = tensor.empty(%size) : tensor<?xi16>
      %all = linalg.map ins(%xs, %ys : tensor<?x{bits}>, tensor<?x{bits}>)
          outs(%empty : tensor<?xi16>) (%i: {bits}, %j: {bits}) {{
        %u = arith.bitcast %i : {bits} to {given}
        %v = arith.bitcast %j : {bits} to {given}
        %x = {widen} %u : {given} to f32
        %y = {widen} %v : {given} to f32
        %one = arith.constant 1.0 : f32
        %minus = arith.negf %x : f32
        %power = math.exp %minus : f32
        %sum = arith.addf %power, %one : f32
        {formula}
        %rounded = arith.truncf %r : f32 to {narrow}
        %bits = arith.bitcast %rounded : {narrow} to i16
        linalg.yield %bits : i16
      }}
      return %all : tensor<?xi16>
    }}"""


def assert_same_bits(build, text, narrow, x, y):
    estimated, exact = build(text), build(text, "--disable=estimates")
    assert " Exp " in estimated.disassemble()
    assert " Exp " not in exact.disassemble()
    infinity = {"f16": 0x7C00, "bf16": 0x7F80}[narrow]
    found, expected = (
        np.where(bits & 0x7FFF > infinity, -1, bits) for (bits,) in (estimated(x, y), exact(x, y))
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("formula", "given", "narrow"),
    [
        (SIGMOID, "f16", "f16"),
        (SIGMOID, "bf16", "bf16"),
        (SWISH, "f16", "f16"),
        (GATED, "f16", "f16"),
        (GATED, "f16", "bf16"),
    ],
    ids=["sigmoid", "sigmoid in bf16", "swish", "gated", "gated to bf16"],
)
def test_every_16_bit_operand(build, formula, given, narrow):
    x = np.tile(ALL_BITS, 32).view(np.int16)
    y = np.random.default_rng(0).permutation(x)
    assert_same_bits(build, write_program(formula, given, narrow), narrow, x, y)


@pytest.mark.parametrize("narrow", ["f16", "bf16"])
def test_f32_operands_come_near_many_ties(build, narrow):
    x = np.random.default_rng(0).uniform(-12, 12, 2**21 + 3).astype(np.float32).view(np.int32)
    assert_same_bits(build, write_program(SIGMOID, "f32", narrow), narrow, x, x)


def test_a_factor_of_any_size_is_not_estimated(build):
    """A product could be subnormal, and the device would flush it."""
    assert " Exp " not in build(write_program(GATED, "f32", "bf16")).disassemble()
