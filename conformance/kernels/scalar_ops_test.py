"""Every op of `arith` and `math` at the edges of its type: devices against the reference."""

import itertools
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.programs import compile_mlir, list_results
from conformance.harness.scalar_ops import Case, check_pairs

INTEGER_OPS = {
    1: "math.absi math.ctlz math.cttz math.ctpop",
    2: """arith.addi arith.subi arith.muli arith.divsi arith.divui arith.floordivsi arith.ceildivsi
        arith.ceildivui arith.remsi arith.remui arith.andi arith.ori arith.xori arith.minsi
        arith.maxsi arith.minui arith.maxui arith.shli arith.shrsi arith.shrui""",
}
SHIFTS = ["arith.shli", "arith.shrsi", "arith.shrui"]
FLOAT_OPS = {
    1: """arith.negf math.absf math.sqrt math.ceil math.floor math.round math.roundeven math.trunc
        math.acos math.acosh math.asin math.asinh math.atan math.atanh math.cbrt math.cos math.cosh
        math.erf math.erfc math.exp math.exp2 math.expm1 math.log math.log10 math.log1p math.log2
        math.rsqrt math.sin math.sinh math.tan math.tanh""",
    2: """arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf arith.minimumf
        arith.maxnumf arith.minnumf math.copysign math.atan2 math.powf""",
    3: "math.fma",
}
INTEGER_PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"
FLOAT_PREDICATES = "oeq one olt ole ogt oge ord uno ueq une ult ule ugt uge"


def list_cases(element: str, ops: dict[int, str], compare: str, predicates: str) -> list[Case]:
    operands = ["%a", "%b", "%a"]
    return [
        (f"%y = {op} {', '.join(operands[:count])} : {element}", element)
        for count, names in ops.items()
        for op in names.split()
    ] + [(f"%y = {compare} {p}, %a, %b : {element}", "i1") for p in predicates.split()]


def check_cases(directory, element, cases, values, apart=False):
    """A shift by %b and a conversion of %a leave many elements unspecified. Each has a twin with
    its operand in range, which must be decided like every other case."""
    table = check_pairs(directory, element, cases, values, apart, allow=["UNDECIDED"])
    for (text, _), result in zip(itertools.cycle(cases), list_results(table)):
        assert result in ("exact", "bounded") or re.search(
            r"sh\w+ %\w+, %(t_)?b |fpto\w+ %a ", text
        )


@pytest.mark.parametrize(
    ("bits", "apart"), [(4, False), (8, False), (32, False), (64, False), (8, True), (16, True)]
)
def test_integers(tmp_path: Path, bits: int, apart: bool) -> None:
    """An op that is alone in its kernel works on elements that were loaded several to a word."""
    element, half = f"i{bits}", 2 ** (bits - 1)
    cases = list_cases(element, INTEGER_OPS, "arith.cmpi", INTEGER_PREDICATES)
    cases += [
        (f"%t, %y = arith.mulsi_extended %a, %b : {element}", element),
        (f"%t, %y = arith.mului_extended %a, %b : {element}", element),
        (f"%t, %y = arith.addui_extended %a, %b : {element}, i1", "i1"),
        (f"%y = arith.trunci %a : {element} to i1", "i1"),
    ]
    cases += [
        (f"%y = arith.{cast} %a : {element} to {result}", result)
        for cast in ["sitofp", "uitofp"]
        for result in ["f16", "bf16", "f32", "f64"]
    ]
    cases += [
        (f"%t = {bit}\n%y = arith.sitofp %t : i1 to {result}", result)
        for bit in [f"arith.cmpi slt, %a, %b : {element}", f"arith.trunci %a : {element} to i1"]
        for result in ["f16", "bf16", "f32"]
    ]
    amount = f"""%t = arith.constant {bits - 1} : {element}
        %t_amount = arith.andi %b, %t : {element}"""
    cases += [(f"{amount}\n%y = {op} %a, %t_amount : {element}", element) for op in SHIFTS]
    values = [-half, 1 - half, -half // 3, -3, -1, 0, 1, 2, 3, bits - 1, half // 3, half - 1]
    dtype = ml_dtypes.int4 if bits == 4 else f"int{bits}"
    check_cases(tmp_path, element, cases, np.array(values, dtype), apart)


@pytest.mark.parametrize("wide", ["i100", "i128"])
def test_integers_of_more_than_64_bits(tmp_path: Path, wide: str) -> None:
    cases = [
        (
            f"""%t_a = arith.extsi %a : i64 to {wide}
            %t_b = arith.extsi %b : i64 to {wide}
            %t_forty = arith.constant 40 : {wide}
            %t_large = arith.shli %t_a, %t_forty : {wide}
            %t_width = arith.constant {wide[1:]} : {wide}
            %t_amount = arith.remui %t_b, %t_width : {wide}
            %t_wide = {op} {", ".join(["%t_large", second][:count])} : {wide}
            %t_high = arith.shrsi %t_wide, %t_forty : {wide}
            %t_mixed = arith.xori %t_high, %t_wide : {wide}
            %y = arith.trunci %t_mixed : {wide} to i64""",
            "i64",
        )
        for count, names in INTEGER_OPS.items()
        for op in names.split()
        for second in ["%t_b", *["%t_amount"] * (op in SHIFTS)]
    ]
    values = [-(2**59), -(2**40) - 7, -3, -1, 0, 1, 5, 64, 99, 2**33 + 1, 2**64 // 37]
    check_cases(tmp_path, "i64", cases, np.array(values))


@pytest.mark.parametrize("wide", ["i100", "i128"])
def test_conversions_between_floats_and_wide_integers(tmp_path: Path, wide: str) -> None:
    """The low word decides ties in the high one."""
    joined = f"""%t_a = arith.extsi %a : i64 to {wide}
        %t_b = arith.extui %b : i64 to {wide}
        %t_forty = arith.constant 40 : {wide}
        %t_high = arith.shli %t_a, %t_forty : {wide}
        %t_wide = arith.addi %t_high, %t_b : {wide}"""
    cases = [
        (f"{joined}\n%y = arith.{op} %t_wide : {wide} to {real}", real)
        for op in ("sitofp", "uitofp")
        for real in ("f64", "f32", "bf16", "f16")
    ]
    cases += [
        (
            f"""{joined}
            %t_one = arith.constant 1 : {wide}
            %t_finite = arith.shr{sign}i %t_wide, %t_one : {wide}
            %t_real = arith.{sign}itofp %t_finite : {wide} to {real}
            %t_quarter = arith.constant 0.25 : {real}
            %t_less = arith.mulf %t_real, %t_quarter : {real}
            %t_back = arith.fpto{sign}i %t_less : {real} to {wide}
            %t_top = arith.shrsi %t_back, %t_forty : {wide}
            %t_mixed = arith.xori %t_top, %t_back : {wide}
            %y = arith.trunci %t_mixed : {wide} to i64""",
            "i64",
        )
        for sign in "su"
        for real in ("f64", "f32")
    ]
    values = [-(2**58), -(2**40) - 7, -1, 0, 1, 99, 2**54 + 2, 2**58 + 2**34, 2**58 + 2**50]
    check_cases(tmp_path, "i64", cases, np.array(values))


@pytest.mark.parametrize("bits", [16, 32])
def test_a_shift_into_the_sign_is_extended(tmp_path: Path, bits: int) -> None:
    narrow, wide = f"i{bits}", f"i{2 * bits}"
    text = f"""%t = arith.constant {bits - 1} : {narrow}
        %t_shifted = arith.shli %a, %t overflow<nsw> : {narrow}
        %y = arith.extsi %t_shifted : {narrow} to {wide}"""
    check_cases(tmp_path, narrow, [(text, wide)], np.array([0, -1], f"int{bits}"))


FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}


@pytest.mark.parametrize("element", FLOATS)
def test_floats(tmp_path: Path, element: str) -> None:
    cases = list_cases(element, FLOAT_OPS, "arith.cmpf", FLOAT_PREDICATES)
    cases += [
        (f"%y = math.is{kind} %a : {element}", "i1") for kind in ["finite", "inf", "nan", "normal"]
    ]
    cases += [(f"%y = arith.{cast} %a : {element} to i8", "i8") for cast in ["fptosi", "fptoui"]]
    for cast, least in ("fptosi", -96.0), ("fptoui", 0.0):
        text = f"""%t_least = arith.constant {least} : {element}
            %t_most = arith.constant 96.0 : {element}
            %t_above = arith.maxnumf %a, %t_least : {element}
            %t_within = arith.minnumf %t_above, %t_most : {element}
            %y = arith.{cast} %t_within : {element} to i8"""
        cases.append((text, "i8"))
    limits = ml_dtypes.finfo(FLOATS[element])
    sizes = [
        0,
        limits.smallest_subnormal,
        limits.tiny,
        0.3,
        0.5,
        1,
        1.5,
        2.5,
        3,
        88,
        limits.max,
        np.inf,
    ]
    values = np.array([*map(float, sizes), *(-float(size) for size in sizes), np.nan])
    check_cases(tmp_path, element, cases, values.astype(FLOATS[element]))


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_a_function_overflows_before_the_addition_after_it(tmp_path: Path, element: str) -> None:
    functions = [f"math.{name} %a" for name in ("exp", "exp2", "expm1", "sinh", "cosh")]
    cases = [
        (
            f"""%t_two = arith.constant 2.0 : {element}
            %t = {function} : {element}
            %y = arith.addf %t, %b : {element}""",
            element,
        )
        for function in [*functions, "math.powf %a, %t_two"]
    ]
    values = np.array(
        [1, 89, 89.9, 128.5, 200, 710, 711, 1024.5, 1e30, -np.inf], f"f{int(element[1:]) // 8}"
    )
    check_pairs(tmp_path, element, cases, values, apart=True)


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_the_angle_of_two_constant_zeros(tmp_path: Path, element: str) -> None:
    tensor = f"tensor<4x{element}>"
    program = compile_mlir(
        tmp_path,
        f"""func.func @main() -> ({tensor}, {tensor}) {{
          %y = arith.constant dense<[0.0, 0.0, -0.0, -0.0]> : {tensor}
          %x = arith.constant dense<[0.0, -0.0, 0.0, -0.0]> : {tensor}
          %zeros = arith.constant dense<-0.0> : {tensor}
          %0 = math.atan2 %y, %x : {tensor}
          %1 = math.atan2 %zeros, %zeros : {tensor}
          return %0, %1 : {tensor}, {tensor}
        }}""",
    )
    np.testing.assert_allclose(program(), [[0, np.pi, 0, -np.pi], [-np.pi] * 4], 1e-3)
