"""Lavapipe flushes subnormal numbers and has loose functions, as GPUs do. Tercet may not."""

import numpy as np
import pytest

UNARY = """sqrt ceil floor round roundeven trunc acos acosh asin asinh atan atanh cbrt cos cosh erf
    erfc exp exp2 expm1 log log10 log1p log2 rsqrt sin sinh tan tanh"""
TYPES = {"f32": (np.float32, np.uint32), "f64": (np.float64, np.uint64)}
COUNT = 40_000


def write_program(ops, element, operands):
    """Each op is a text with `{}` for the operands' type, and the element of its result."""
    given = f"tensor<?x{element}>"
    types = ", ".join(f"tensor<?x{result}>" for _, result in ops)
    body = "\n".join(f"%{i} = {op.format(given)}" for i, (op, _) in enumerate(ops))
    return f"""func.func @main({", ".join(f"%{x}: {given}" for x in operands)}) -> ({types}) {{
      {body}
      return {", ".join(f"%{i}" for i in range(len(ops)))} : {types}
    }}"""


@np.errstate(all="ignore")
def draw(element, seed):
    """From all bits, the least and the greatest numbers, and those of ordinary size."""
    real, bits = TYPES[element]
    random, limits = np.random.default_rng(seed), np.finfo(real)
    anything = random.integers(0, np.iinfo(bits).max, COUNT, bits).view(real)
    signs = random.choice([-1, 1], COUNT)
    spread = random.uniform(1, 2, COUNT) * signs
    parts = [
        anything,
        spread * limits.tiny * 2.0 ** random.integers(-limits.nmant - 1, 4, COUNT),
        spread * 2.0 ** random.integers(-30, 11, COUNT),
        random.uniform(-8, 8, COUNT),
        random.uniform(-1.2, 1.2, COUNT) * np.log(limits.max),
        signs + spread * 2.0 ** random.integers(-limits.nmant, 0, COUNT),
        random.integers(-400, 400, COUNT) * random.choice([np.pi / 2, 0.5], COUNT),
    ]
    return random.permutation(np.concatenate([part.astype(real) for part in parts]))[:COUNT]


@pytest.mark.parametrize("element", TYPES)
def test_functions_keep_to_their_bounds(build, element):
    ops = [(f"math.{name} %x : {{}}", element) for name in UNARY.split()]
    build(write_program(ops, element, "x"), "--disable=fusion").check(draw(element, 0))


@pytest.mark.parametrize("element", TYPES)
def test_functions_of_two_operands(build, element):
    ops = [(f"math.{name} %x, %y : {{}}", element) for name in ("powf", "atan2")]
    program = build(write_program(ops, element, "xy"))
    program.check(draw(element, 0), draw(element, 1))
    # Powers near the ends of the range magnify any error of the logarithm.
    x = abs(draw(element, 2))
    with np.errstate(all="ignore"):
        program.check(x, np.log(abs(draw(element, 3))) / np.log(x))


@pytest.mark.parametrize("element", TYPES)
@np.errstate(all="ignore")
def test_arithmetic_rounds_correctly(build, element):
    names = ["addf", "subf", "mulf", "divf", "remf", "maximumf"]
    ops = [(f"arith.{name} %x, %y : {{}}", element) for name in names]
    ops += [("arith.cmpf olt, %x, %y : {}", "i1"), ("math.fma %x, %y, %z : {}", element)]
    program = build(write_program(ops, element, "xyz"), "--disable=fusion")
    x, y, z = (draw(element, seed) for seed in range(3))
    z[::2] = -(x * y)[::2]
    # The reference would allow a product to be rounded either way.
    np.testing.assert_array_equal(program(x, y, z)[2], x * y)
    program.check(x, y, z)


@pytest.mark.parametrize(
    ("element", "casts"),
    [
        ("f32", "extf:f64 truncf:f16 truncf:bf16 truncf:f8E4M3FN"),
        ("f64", "truncf:f32 truncf:f16 truncf:bf16"),
        ("i64", "sitofp:f32 uitofp:f32 sitofp:f64 uitofp:f64 sitofp:f16 uitofp:bf16"),
        ("f16", "extf:f32 extf:f64"),
    ],
)
def test_conversions_round_once(build, element, casts):
    pairs = [cast.split(":") for cast in casts.split()]
    ops = [(f"arith.{name} %x : {{}} to tensor<?x{to}>", to) for name, to in pairs]
    if element == "f16":
        x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    elif element == "i64":
        x = draw("f64", 0).view(np.int64) >> np.arange(COUNT) % 64
    else:
        x = draw(element, 0)
    rows = build(write_program(ops, element, "x")).check(x).splitlines()[1 : len(ops) + 1]
    assert [row.split()[-2:] for row in rows] == [["0", "0"]] * len(ops)


@pytest.mark.parametrize("element", TYPES)
@np.errstate(all="ignore")
def test_reciprocals_round_correctly(build, element):
    real, _ = TYPES[element]
    given, limits = f"tensor<?x{element}>", np.finfo(real)
    program = build(f"""func.func @main(%x: {given}) -> {given} {{
      %y = linalg.map ins(%x : {given}) outs(%x : {given}) (%each: {element}) {{
        %one = arith.constant 1.0 : {element}
        %inverse = arith.divf %one, %each : {element}
        linalg.yield %inverse : {element}
      }}
      return %y : {given}
    }}""")
    powers = np.ldexp(real(1), np.arange(limits.minexp - limits.nmant - 1, limits.maxexp + 1))
    huge = (np.random.default_rng(0).uniform(0.1, 1, COUNT) * limits.max).astype(real)
    near = [np.nextafter(powers, real(end)) for end in (0, np.inf)]
    x = np.concatenate([draw(element, 0), huge, powers, -powers, *near])
    (found,) = program(x)
    np.testing.assert_array_equal(found, 1 / x)
    np.testing.assert_array_equal(np.signbit(found[x == x]), np.signbit(x[x == x]))


@np.errstate(all="ignore")
def test_arithmetic_in_f16_rounds_once(build):
    ops = [(f"arith.{name} %x, %y : {{}}", "f16") for name in ("addf", "subf", "mulf")]
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    y = np.random.default_rng(0).permutation(x)
    found = build(write_program(ops, "f16", "xy"))(x, y)
    np.testing.assert_array_equal(found, [x + y, x - y, x * y])
