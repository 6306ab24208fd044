"""Every code of every type of 8 bits or fewer, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.programs import compile_mlir
from conformance.harness.quantized import DTYPES, INTEGERS, Factor, Matmul, write_extension
from conformance.harness.tensor_files import count_bits

TINY_FLOATS = [name for name in DTYPES if name[:2] in ("f4", "f6", "f8")]
NARROW = [*INTEGERS, *TINY_FLOATS]


def list_codes(name):
    dtype = np.dtype(DTYPES[name])
    return np.arange(2 ** count_bits(dtype), dtype=np.uint8).view(dtype)


def assert_identical(actual, expected):
    """Any NaN stands for any other, and zeros differ in sign."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.astype(float), expected.astype(float)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(*(np.signbit(x[~np.isnan(x)]) for x in (actual, expected)))


def write_map(source, target, body):
    """`body` computes %y from %x."""
    a, b = (f"tensor<?x{name.replace('u', 'i')}>" for name in (source, target))
    return f"""func.func @main(%a: {a} {"{tercet.unsigned}" * (source[0] == "u")}) -> {b} {{
        %zero = arith.constant 0 : index
        %size = tensor.dim %a, %zero : {a}
        %empty = tensor.empty(%size) : {b}
        %b = linalg.map ins(%a : {a}) outs(%empty : {b}) (%x: {source.replace("u", "i")}) {{
          {body}
          linalg.yield %y : {target}
        }}
        return %b : {b}
    }}"""


@pytest.mark.parametrize("flags", [[], ["--disable=vectorization", "--cpu=x86-64"]])
@pytest.mark.parametrize("name", NARROW)
def test_decoding(tmp_path, name, flags):
    text = write_map(name, "f32", write_extension("%y", "%x", name, "f32"))
    codes = np.resize(list_codes(name), 515)
    assert_identical(compile_mlir(tmp_path, text, *flags)(codes)[0], codes.astype(np.float32))


@pytest.mark.parametrize("has_nan", [False, True])
@pytest.mark.parametrize("name", NARROW)
def test_decoding_in_a_weight(tmp_path, name, has_nan):
    """Each column holds one code. Few rows decode it in registers, and many into a panel."""
    codes = list_codes(name)
    codes = codes if has_nan else codes[~np.isnan(codes.astype(float))]
    columns = np.arange(len(codes))
    matmul = Matmul(
        Factor("mk"), Factor("kn", name, weights=("elements",)), {"k": 35, "n": len(codes)}
    )
    weight = np.full((35, len(codes)), 1, codes.dtype)
    weight[columns % 35, columns] = codes
    matmul.weights["b", "elements"] = weight
    program = compile_mlir(tmp_path, matmul.write())
    for rows in [np.eye(35), np.eye(35)[[3, 9, 34]], *np.eye(35)[[0, 21], None]]:
        with np.errstate(invalid="ignore"):
            expected = (rows[:, :, None] * weight.astype(float)).sum(1).astype(np.float32)
        np.testing.assert_array_equal(program(rows.astype(np.float32))[0], expected)


@pytest.mark.parametrize("source", ["f32", "f64"])
@pytest.mark.parametrize("name", TINY_FLOATS)
def test_rounding(tmp_path, name, source):
    """At each value and each tie, and just to either side."""
    dtype, wide = DTYPES[name], np.dtype("float" + source[1:])
    values = list_codes(name).astype(float)
    codes = np.flatnonzero(np.isfinite(values) & ~np.signbit(values))
    values = values[codes]
    ties = (values[:-1] + values[1:]) / 2
    even = codes[1:] if name == "f8E8M0FNU" else codes[:-1] + codes[:-1] % 2
    inputs = [values, ties, *(np.nextafter(ties.astype(wide), wide.type(x)) for x in (0, np.inf))]
    x = np.concatenate(inputs).astype(wide)
    expected = np.concatenate([codes, even, codes[:-1], codes[1:]]).astype(np.uint8).view(dtype)
    if name == "f8E8M0FNU":
        x = np.append(x, [0, -0.0, 1e-44, -1, 3e38, np.inf, np.nan]).astype(wide)
        expected = (
            np.append(expected.view(np.uint8), [0] * 3 + [255] * 4).astype(np.uint8).view(dtype)
        )
    else:
        beyond = [ml_dtypes.finfo(dtype).max.astype(float) * 1.2, 1e30, np.inf, 1e-44]
        beyond = np.array(beyond + [np.nan] * (name[1] == "8"), np.float32)
        x, expected = np.append(x, beyond), np.append(expected, beyond.astype(dtype))
        x = np.append(x, -x)
        expected = np.append(expected, (-expected.astype(np.float32)).astype(dtype))
    text = write_map(source, name, f"%y = arith.truncf %x : {source} to {name}")
    assert_identical(compile_mlir(tmp_path, text)(x)[0], expected)


@pytest.mark.parametrize("name", ["f4E2M1FN", "f8E4M3FN", "f8E5M2"])
def test_arithmetic_rounds_once(tmp_path, name):
    body = f"%c = arith.constant 1.5 : {name}\n%y = arith.mulf %x, %c : {name}"
    codes = list_codes(name)
    expected = (codes.astype(np.float32) * np.float32(1.5)).astype(codes.dtype)
    assert_identical(compile_mlir(tmp_path, write_map(name, name, body))(codes)[0], expected)


def test_four_bit_rows_that_start_within_a_byte(tmp_path):
    """Neighbouring threads write the two halves of such a byte."""
    program = compile_mlir(
        tmp_path,
        """func.func @main(%a: tensor<?x?xi4>, %b: tensor<?xi4>, %t: tensor<?x?xi4>)
            -> (tensor<?x?xi4>, tensor<?x?xi4>) {
          %row = linalg.broadcast ins(%b : tensor<?xi4>) outs(%a : tensor<?x?xi4>) dimensions = [0]
          %sum = arith.addi %a, %row : tensor<?x?xi4>
          %turned = linalg.transpose ins(%a : tensor<?x?xi4>) outs(%t : tensor<?x?xi4>)
              permutation = [1, 0]
          return %sum, %turned : tensor<?x?xi4>, tensor<?x?xi4>
        }""",
    )
    random = np.random.default_rng(0)
    for rows, columns in [(1, 1), (3, 16), (301, 203), (0, 5)]:
        a, b = random.integers(-8, 8, (rows, columns)), random.integers(-8, 8, columns)
        inputs = [x.astype(ml_dtypes.int4) for x in (a, b, a.T)]
        total, turned = program(*inputs, flags=["--threads=4"])
        np.testing.assert_array_equal(total.astype(int), (a + b + 8) % 16 - 8)
        np.testing.assert_array_equal(turned.astype(int), a.T)
