"""Each kernel for contractions."""

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs
from conformance.harness.quantized import ALL, Factor, Matmul

DTYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i8": np.int8, "i32": np.int32}
SHAPES = [(1, 1, 1), (3, 70, 129), (8, 136, 64), (9, 8, 0), (70, 96, 160), (131, 37, 45)]


def write_matmul(element, sum_type, transposed="", shape="???"):
    m, n, k = shape
    a = f"tensor<{f'{k}x{m}' if 'a' in transposed else f'{m}x{k}'}x{element}>"
    b = f"tensor<{f'{n}x{k}' if 'b' in transposed else f'{k}x{n}'}x{element}>"
    c = f"tensor<{m}x{n}x{sum_type}>"
    maps = [
        "k, m" if "a" in transposed else "m, k",
        "n, k" if "b" in transposed else "k, n",
        "m, n",
    ]
    listed = ", ".join(f"affine_map<(m, n, k) -> ({x})>" for x in maps)
    return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %0 = linalg.matmul indexing_maps = [{listed}]
          ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %0 : {c}
    }}"""


def check_product(program, element, sum_type, transposed, shape):
    m, n, k = shape
    random = np.random.default_rng(shape)
    a, b, c = (random.integers(-100, 100, sizes) for sizes in [(m, k), (k, n), (m, n)])
    factors = [a.T if "a" in transposed else a, b.T if "b" in transposed else b]
    outputs = program(*(x.astype(DTYPES[element]) for x in factors), c.astype(DTYPES[sum_type]))
    assert_outputs(outputs, [(a @ b + c).astype(DTYPES[sum_type])], 0, 0)


@pytest.mark.parametrize("transposed", ["", "ab"])
@pytest.mark.parametrize(
    ("element", "sum_type", "path"),
    [
        ("f16", "f32", "cooperative matrices"),
        ("i8", "i32", "cooperative matrices"),
        ("f32", "f32", "tiles of multiply-adds"),
        ("f64", "f64", "tiles of multiply-adds"),
    ],
)
def test_any_shape(build, element, sum_type, path, transposed):
    program = build(write_matmul(element, sum_type, transposed), "--vulkan=local")
    assert program.paths == [path]
    assert ("OpCooperativeMatrixMulAddKHR" in program.disassemble()) == ("coop" in path)
    for shape in SHAPES:
        check_product(program, element, sum_type, transposed, shape)


def test_no_term_is_lost_between_the_chunks_of_cooperative_matrices(build):
    program = build(write_matmul("f16", "f32"), "--vulkan=local")
    assert program.paths == ["cooperative matrices"]
    check_product(program, "f16", "f32", "", (17, 18, 9000))


@pytest.mark.parametrize("profile", ["portable", "local"])
def test_large_tiles(build, profile):
    shape = 1536, 1540, 40
    program = build(write_matmul("f16", "f32", shape=shape), f"--vulkan={profile}")
    check_product(program, "f16", "f32", "", shape)


@pytest.mark.parametrize(
    ("element", "sum_type", "shape"), [("f16", "f32", "16x16x16"), ("i8", "i32", "16x8x32")]
)
def test_the_matrices_of_another_device_are_valid_and_refused(build, element, sum_type, shape):
    feature = f"cooperativeMatrix={element}:{shape}"
    program = build(write_matmul(element, sum_type), f"--vulkan={feature},subgroupSize=32")
    with pytest.raises(Refused, match=f"needs '{feature}'"):
        check_product(program, element, sum_type, "", (1, 1, 1))


@pytest.mark.parametrize("rows", [1, 4, 20])
@pytest.mark.parametrize("element", ["f32", "f64"])
def test_subnormal_numbers_count(build, element, rows):
    dtype, program = DTYPES[element], build(write_matmul(element, element))
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    a, b = (random.integers(-3, 4, shape).astype(dtype) for shape in [(rows, 50), (50, 70)])
    least, root, large = (
        limits.smallest_subnormal,
        np.sqrt(limits.tiny) / 256,
        2.0 ** (limits.maxexp - 9),
    )
    for x, y in (least, 1), (root, root), (least, large), (large, least):
        outputs = program(a * dtype(x), b * dtype(y), np.zeros((rows, 70), dtype))
        assert_outputs(outputs, [a @ b * (dtype(x) * dtype(y))], 0, 0)


@pytest.mark.parametrize("weight", ["n, k", "k, n"])
def test_a_thin_matmul_scales_sums_without_overflowing_early(build, weight):
    types = "tensor<?x256xf32>, tensor<256x256xi4>, tensor<256x8xf32>"
    maps = ", ".join(
        f"affine_map<(m, n, k) -> ({x})>" for x in ["m, k", weight, "n, k floordiv 32", "m, n"]
    )
    program = build(f"""
      func.func @main(%x: tensor<?x256xf32>, %w: tensor<256x256xi4>, %s: tensor<256x8xf32>,
                      %c: tensor<?x256xf32>) -> tensor<?x256xf32> {{
        %0 = linalg.generic {{indexing_maps = [{maps}],
            iterator_types = ["parallel", "parallel", "reduction"]}}
            ins(%x, %w, %s : {types}) outs(%c : tensor<?x256xf32>) {{
        ^bb0(%a: f32, %q: i4, %scale: f32, %sum: f32):
          %whole = arith.sitofp %q : i4 to f32
          %b = arith.mulf %whole, %scale : f32
          %product = arith.mulf %a, %b : f32
          %next = arith.addf %sum, %product : f32
          linalg.yield %next : f32
        }} -> tensor<?x256xf32>
        return %0 : tensor<?x256xf32>
      }}""")
    random = np.random.default_rng(0)
    w, s = random.integers(-8, 8, (256, 256)), 2.0 ** random.integers(0, 3, (256, 8))
    plain = (w if weight == "n, k" else w.T) * s.repeat(32, 1)
    for rows, size in (1, 1), (6, 1), (1, 2.0**125), (6, 2.0**125):
        x = random.integers(-3, 4, (rows, 256))
        inputs = np.float32(x * size), w.astype(ml_dtypes.int4), np.float32(s / size)
        outputs = program(*inputs, np.zeros((rows, 256), np.float32))
        assert_outputs(outputs, [np.float32(x @ plain.T)], 0, 0)


INT4 = Factor("nk", "i4", "f32", {"n": 1, "k": 32}, True, ALL)
BYTES = Factor("mk", "i8", "f32", {"m": 1, "k": 32})


@pytest.mark.parametrize(
    ("left", "right", "profile", "instruction"),
    [
        (Factor("mk", "f16"), INT4, "local", "OpCooperativeMatrixMulAddKHR"),
        (BYTES, INT4, "local", "OpCooperativeMatrixMulAddKHR"),
        (BYTES, INT4, "portable", "OpSDot"),
        (Factor("km", "i8"), Factor("kn", "i8", "f16", {"n": 1, "k": 16}), "portable", "OpSDot"),
    ],
)
def test_block_scales_apply_to_the_sums_of_tiles(build, left, right, profile, instruction):
    matmul = Matmul(left, right, {"n": 72, "k": 224})
    program = build(matmul.write(), f"--vulkan={profile}")
    assert instruction in program.disassemble()
    for rows in 9, 70:
        inputs, expected = matmul.draw_call(m=rows)
        assert_outputs(program(*inputs), [expected], 0, 0)
