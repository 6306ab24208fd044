"""Scaled matmuls as programs spell them, and faults that other compilers had in them."""

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.programs import check_files, compile_mlir, run_files
from conformance.harness.quantized import (
    ALL,
    DTYPES,
    Factor,
    Matmul,
    draw_elements,
    write_resources,
)
from conformance.harness.tensor_files import write_tensor

E8M0 = ml_dtypes.float8_e8m0fnu
EITHER = pytest.mark.parametrize("weights", [(), ALL], ids=["input", "weight"])


def check(tmp_path, matmul, *rows):
    program = compile_mlir(tmp_path, matmul.write())
    for m in rows:
        inputs, expected = matmul.draw_call(m=m)
        np.testing.assert_array_equal(program(*inputs)[0], expected, strict=True)


def multiply(tmp_path, factor, a, **parts):
    """`a` times a factor with these parts, as weights or inputs."""
    sizes = dict(zip(factor.dims, parts["elements"].shape, strict=True))
    matmul = Matmul(Factor("mk"), factor, sizes)
    matmul.weights = {("b", part): parts[part] for part in parts if factor.weights}
    program = compile_mlir(tmp_path, matmul.write())
    inputs = [] if factor.weights else parts.values()
    return [program(rows.astype(np.float32), *inputs)[0] for rows in a]


@EITHER
@pytest.mark.parametrize("k", [1, 33, 95])
def test_short_last_block_reads_no_stray_scale(tmp_path, weights, k):
    """The scales of the next column, which follow in memory, are NaN."""
    scale = np.ones((4, -(-k // 32)), E8M0)
    scale.view(np.uint8)[1::2] = 255
    factor = Factor("nk", "f4E2M1FN", "f8E8M0FNU", {"n": 1, "k": 32}, weights=weights)
    elements = np.full((4, k), 1.5, ml_dtypes.float4_e2m1fn)
    a = [np.ones((m, k)) for m in (1, 9)]
    for c in multiply(tmp_path, factor, a, elements=elements, scale=scale):
        np.testing.assert_array_equal(c, np.resize([1.5 * k, np.nan], c.shape))


@EITHER
def test_every_e8m0_scale(tmp_path, weights):
    factor = Factor("nk", "f8E4M3FN", "f8E8M0FNU", {"n": 1, "k": 32}, weights=weights)
    scale = np.arange(256, dtype=np.uint8).view(E8M0)[:, None]
    elements = np.ones((256, 32), ml_dtypes.float8_e4m3fn)
    a = [np.eye(m, 32) for m in (1, 2, 9)]
    for c in multiply(tmp_path, factor, a, elements=elements, scale=scale):
        expected = np.append(2.0 ** np.arange(-127, 128), np.nan)
        np.testing.assert_array_equal(c, np.broadcast_to(expected, c.shape))


@pytest.mark.parametrize("element", ["f4E2M1FN", "i8"])
def test_extreme_activations_neither_overflow_nor_vanish(tmp_path, element):
    factor = Factor("nk", element, "f32", {"n": 1, "k": 32}, weights=ALL)
    elements = draw_elements(np.random.default_rng(0), element, [20, 64])
    scale = np.full((20, 2), 2.0**-8, np.float32)
    a = [np.eye(2, 64) * size for size in (2.0**127, 2.0**-135)]
    for rows, c in zip(
        a, multiply(tmp_path, factor, a, elements=elements, scale=scale), strict=True
    ):
        np.testing.assert_array_equal(c, rows @ elements.astype(float).T / 256)


@EITHER
@pytest.mark.parametrize("left", ["f32", "i8"])
def test_large_blocks(tmp_path, weights, left):
    b = Factor("nk", "i4", "f16", {"n": 1, "k": 512}, weights=weights)
    check(tmp_path, Matmul(Factor("mk", left), b, {"n": 19, "k": 2048}), 1, 8)


@EITHER
def test_four_bit_elements_come_low_nibble_first(tmp_path, weights):
    elements = np.arange(16).astype(ml_dtypes.uint4).reshape(1, 16).repeat(2, 0)
    assert "1032547698badcfe" in write_resources({"w": elements})
    a = [np.eye(16), np.eye(16)[:6]]
    for c in multiply(tmp_path, Factor("nk", "u4", weights=weights), a, elements=elements):
        np.testing.assert_array_equal(c[:, 0], np.arange(len(c)))


@EITHER
def test_zero_points_at_an_odd_size(tmp_path, weights):
    a = Factor("mk", "u8", None, {"m": 1}, True)
    b = Factor("kn", "i8", None, {"n": 1}, True, weights)
    check(tmp_path, Matmul(a, b, {"k": 16, "n": 17}, sums="i32"), 8)


@EITHER
def test_full_range_bytes_do_not_saturate(tmp_path, weights):
    b = np.resize(np.int8([127, -128, -127]), (300, 21))
    matmul = Matmul(
        Factor("mk", "u8"), Factor("kn", "i8", weights=weights), {"k": 300, "n": 21}, sums="i32"
    )
    matmul.weights = dict.fromkeys(matmul.weights, b)
    a = np.uint8([[255], [254], [0], [128]]).repeat(300, 1)
    (c,) = compile_mlir(tmp_path, matmul.write())(a, *[b] * (not weights))
    np.testing.assert_array_equal(c, a.astype(int) @ b)


# Each gives %c from %a, the elements %w and the scales %s.
PRODUCT = """
    %c = linalg.matmul_transpose_b ins(%a, %b : tensor<?x96xf32>, tensor<5x96xf32>)
        outs(%start : tensor<?x5xf32>) -> tensor<?x5xf32>"""
SPREAD = """
    %space = tensor.empty() : tensor<5x3x32xf8E8M0FNU>
    %spread = linalg.broadcast ins(%s : tensor<5x3xf8E8M0FNU>)
        outs(%space : tensor<5x3x32xf8E8M0FNU>) dimensions = [2]"""
BLOCKS = """
    %blocks = tensor.expand_shape %w [[0], [1, 2]] output_shape [5, 3, 32]
        : tensor<5x96xf4E2M1FN> into tensor<5x3x32xf4E2M1FN>"""
SPELLINGS = {
    "repeated scales": SPREAD
    + """
    %each = tensor.collapse_shape %spread [[0], [1, 2]]
        : tensor<5x3x32xf8E8M0FNU> into tensor<5x96xf8E8M0FNU>
    %b = arith.scaling_extf %w, %each
        : tensor<5x96xf4E2M1FN>, tensor<5x96xf8E8M0FNU> to tensor<5x96xf32>"""
    + PRODUCT,
    "reshaped blocks": SPREAD
    + BLOCKS
    + """
    %values = arith.extf %blocks : tensor<5x3x32xf4E2M1FN> to tensor<5x3x32xf32>
    %scales = arith.extf %spread : tensor<5x3x32xf8E8M0FNU> to tensor<5x3x32xf32>
    %scaled = arith.mulf %scales, %values : tensor<5x3x32xf32>
    %b = tensor.collapse_shape %scaled [[0], [1, 2]] : tensor<5x3x32xf32> into tensor<5x96xf32>"""
    + PRODUCT,
    "two loops of k": BLOCKS
    + """
    %rows = tensor.expand_shape %a [[0], [1, 2]] output_shape [%m, 3, 32]
        : tensor<?x96xf32> into tensor<?x3x32xf32>
    %c = linalg.generic {indexing_maps = [affine_map<(m, n, o, i) -> (m, o, i)>,
          affine_map<(m, n, o, i) -> (n, o, i)>, affine_map<(m, n, o, i) -> (n, o)>,
          affine_map<(m, n, o, i) -> (m, n)>],
        iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
        ins(%rows, %blocks, %s : tensor<?x3x32xf32>, tensor<5x3x32xf4E2M1FN>, tensor<5x3xf8E8M0FNU>)
        outs(%start : tensor<?x5xf32>) {
      ^bb0(%x: f32, %element: f4E2M1FN, %scale: f8E8M0FNU, %sum: f32):
        %y = arith.scaling_extf %element, %scale : f4E2M1FN, f8E8M0FNU to f32
        %term = arith.mulf %x, %y : f32
        %next = arith.addf %sum, %term : f32
        linalg.yield %next : f32
    } -> tensor<?x5xf32>""",
}


@pytest.mark.parametrize("is_weight", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_is_one_kernel(tmp_path, spelling, is_weight):
    random = np.random.default_rng(0)
    w = draw_elements(random, "f4E2M1FN", [5, 96])
    s = (2.0 ** random.integers(-2, 3, (5, 3))).astype(E8M0)
    types = {"w": "tensor<5x96xf4E2M1FN>", "s": "tensor<5x3xf8E8M0FNU>"}
    arguments = "".join(f", %{name}: {tensor}" for name, tensor in types.items())
    constants = "".join(
        f"%{n} = arith.constant dense_resource<{n}> : {t}\n" for n, t in types.items()
    )
    text = f"""func.func @main(%a: tensor<?x96xf32>{arguments * (not is_weight)})
        -> tensor<?x5xf32> {{
        {constants * is_weight}
        %first = arith.constant 0 : index
        %m = tensor.dim %a, %first : tensor<?x96xf32>
        %zero = arith.constant 0.0 : f32
        %start = tensor.splat %zero[%m] : tensor<?x5xf32>
        {SPELLINGS[spelling]}
        return %c : tensor<?x5xf32>
    }}{write_resources({"w": w, "s": s})}"""
    program = compile_mlir(tmp_path, text, f"--dump={tmp_path}/dump")
    assert (tmp_path / "dump/4-dispatches.mlir").read_text().count("tercet.dispatch") == 1
    for m in (1, 4, 11):
        a = draw_elements(random, "f32", [m, 96])
        expected = a @ (w.astype(float) * s.astype(float).repeat(32, 1)).T
        np.testing.assert_array_equal(program(a, *[w, s] * (not is_weight))[0], expected)


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_large_scale_does_not_magnify_an_underflow(tmp_path, is_constant):
    """Half of the least activation is no f32, but its product with the scaled weight is."""
    w = np.full((16, 32), 0.5)
    w[:, 0] = -0.5
    weight = "tensor<16x32xf4E2M1FN>"
    program = compile_mlir(
        tmp_path,
        f"""func.func @main(%x: tensor<?x32xf32>, %given: {weight}, %s: tensor<16xf32>,
                          %c: tensor<?x16xf32>) -> tensor<?x16xf32> {{
          %constant = arith.constant dense<{w.tolist()}> : {weight}
          %0 = linalg.generic {{iterator_types = ["parallel", "parallel", "reduction"],
              indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                               affine_map<(m, n, k) -> (n)>, affine_map<(m, n, k) -> (m, n)>]}}
              ins(%x, {"%constant" if is_constant else "%given"}, %s
                  : tensor<?x32xf32>, {weight}, tensor<16xf32>)
              outs(%c : tensor<?x16xf32>) {{
          ^bb0(%a: f32, %q: f4E2M1FN, %scale: f32, %sum: f32):
            %unscaled = arith.extf %q : f4E2M1FN to f32
            %b = arith.mulf %unscaled, %scale : f32
            %product = arith.mulf %a, %b : f32
            %next = arith.addf %sum, %product : f32
            linalg.yield %next : f32
          }} -> tensor<?x16xf32>
          return %0 : tensor<?x16xf32>
        }}""",
    )
    x, w = np.full((1, 32), 2.0**-149, np.float32), w.astype(ml_dtypes.float4_e2m1fn)
    (y,) = program(x, w, np.full(16, 2.0**20, np.float32), np.zeros((1, 16), np.float32))
    assert (y == 30 * 2.0**-130).all()


@pytest.mark.parametrize("blocked", ["", "m", "n", "mn"])
def test_one_side_s_scale_undoes_the_other_s_underflow_and_overflow(tmp_path, blocked):
    a, b = (
        Factor(f"{own}k", "f8E4M3FN", "f32", {own: 1} | ({"k": 32} if own in blocked else {}))
        for own in "mn"
    )
    program = compile_mlir(tmp_path, Matmul(a, b, {"m": 16, "n": 16, "k": 64}).write())
    for element, tiny, huge in (-6, -140, 120), (8, -120, 118), (0, -3, 5):
        elements = (np.eye(16, 64, 24) * 2.0**element).astype(ml_dtypes.float8_e4m3fn)
        for exponents in (tiny, huge), (huge, tiny):
            left, right = (
                np.full((16, 2) if own in blocked else 16, 2.0**exponent, np.float32)
                for own, exponent in zip("mn", exponents, strict=True)
            )
            (c,) = program(elements, left, elements, right)
            np.testing.assert_array_equal(c, np.eye(16) * 2.0 ** (2 * element + tiny + huge))


@EITHER
@pytest.mark.parametrize("blocks", [{}, {"k": 32}], ids=["line", "blocks"])
@pytest.mark.parametrize(
    ("left", "right", "extreme"),
    [
        ("f32", "i4", "b"),
        ("bf16", "i4", "b"),
        ("f16", "f8E4M3FN", "b"),
        ("i8", "i8", "a"),
        ("i8", "i4", "b"),
    ],
)
def test_a_scale_that_makes_elements_infinite(tmp_path, weights, blocks, left, right, extreme):
    """Scaling their sum instead would give a number in place of NaN and of infinity."""
    a = Factor("mk", left, "f32", {"m": 1} | blocks) if left == "i8" else Factor("mk", left)
    b = Factor("nk", right, "f32", {"n": 1} | blocks, weights=weights)
    sizes = {"m": 5, "n": 5, "k": 64}
    # The infinite elements cancel, have one sign, come of a zero, or are not there.
    lines = np.zeros((5, 64))
    lines[:, 40:42] = [[4, -4], [4, 0], [4, 4], [1, 0], [2, 3]]
    scales = np.ones((5, 2), np.float32)
    scales[:4, 1] = [2.0**127, 2.0**127, np.inf, 2.0**127]
    parts = {}
    for side, factor in ("a", a), ("b", b):
        elements = lines if side == extreme else np.ones_like(lines)
        parts[side] = {"elements": elements.astype(DTYPES[factor.element])}
        if factor.scale:
            own = scales if side == extreme else np.full_like(scales, 2.0**-10)
            parts[side]["scale"] = own if blocks else own[:, 1].copy()
    matmul = Matmul(a, b, {"n": 5, "k": 64})
    matmul.weights = {("b", part): parts["b"][part] for part in parts["b"] if weights}
    inputs = [*parts["a"].values(), *([] if weights else parts["b"].values())]
    with np.errstate(all="ignore"):
        x, y = (f.dequantize(parts[s], sizes).astype(np.float32) for s, f in matmul.factors.items())
        expected = (x[:, None] * y).sum(-1)
    assert np.isnan(expected).any() and np.isinf(expected).any() and np.isfinite(expected).any()
    artifact = compile_mlir(tmp_path, matmul.write()).artifact
    files = [write_tensor(tmp_path / str(i), value) for i, value in enumerate(inputs)]
    for device in "cpu", "vulkan", "hopper-sim":
        (c,) = run_files(artifact, files, tmp_path / device, f"--device={device}")
        np.testing.assert_array_equal(c, expected, device)
    check_files(tmp_path / "model.mlir", files, "--artifact", artifact)
