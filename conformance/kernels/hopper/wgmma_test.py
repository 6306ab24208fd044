"""Contractions on tensor cores. Every sum is exact, so results must match NumPy's bit for bit."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, check_files, tercet
from conformance.harness.quantized import ALL, DTYPES, Factor, Matmul
from conformance.harness.tensor_files import write_tensor
from conformance.kernels.hopper.layers import make_layer


def check(program, matmul, multiprocessors=4, **sizes):
    inputs, expected = matmul.draw_call(**sizes)
    assert_outputs(program(*inputs, multiprocessors=multiprocessors), [expected], 0, 0)
    assert program.count("wgmmas_from_shared") + program.count("wgmmas_from_registers") > 0


@pytest.mark.parametrize(
    ("element", "a", "b"),
    [
        ("bf16", "mk", "nk"),
        ("bf16", "mk", "kn"),
        ("f16", "km", "nk"),
        ("f16", "km", "kn"),
        ("f8E4M3FN", "mk", "nk"),
        ("f8E5M2", "km", "kn"),
        ("i8", "mk", "nk"),
        ("u8", "mk", "kn"),
        ("bf16", "bmk", "bkn"),
        ("f16", "bmk", "nk"),
    ],
)
def test_native_types_at_strides_for_tma_and_others(build, element, a, b):
    matmul = Matmul(
        Factor(a, element), Factor(b, element), {}, sums="i32" if element[1:] == "8" else "f32"
    )
    program = build(matmul.write(), "--fp8-sums")
    spelling = {"i8": "si8", "u8": "ui8"}.get(element, element)
    assert f"wgmma of {spelling}" in program.paths[-1]
    for m, n, k in (144, 80, 208), (20, 260, 76), (131, 7, 67):
        check(program, matmul, b=2, m=m, n=n, k=k)


@pytest.mark.parametrize("activation", ["bf16", "f16"])
@pytest.mark.parametrize(
    ("element", "scale", "block", "has_zero_point"),
    [
        ("i8", "f32", None, False),
        ("u8", "f16", 64, True),
        ("i4", "bf16", 32, True),
        ("u4", "f32", 128, True),
        ("f8E4M3FN", "f32", 128, False),
        ("f8E5M2", "f8E8M0FNU", 32, False),
        ("f6E2M3FN", "f8E8M0FNU", 32, False),
        ("f6E3M2FN", "f16", 16, False),
        ("f4E2M1FN", "f8E8M0FNU", 32, False),
    ],
)
def test_narrow_weights(build, activation, element, scale, block, has_zero_point):
    """The weight is a constant against bf16, and an input against f16."""
    blocks = {"n": 1} | ({"k": block} if block else {})
    weights = ALL if activation == "bf16" else ()
    weight = Factor("kn", element, scale, blocks, has_zero_point, weights)
    matmul = Matmul(Factor("mk", activation), weight, {"m": 19, "n": 160, "k": 200})
    program = build(matmul.write())
    assert "A in registers" in program.paths[-1]
    assert ("A packed" in program.paths[-1]) == bool(weights)
    check(program, matmul)


@pytest.mark.parametrize(
    ("a", "b", "scale", "block", "operands"),
    [
        ("f8E4M3FN", "f8E4M3FN", "f32", 128, "f8E4M3FN"),
        ("f8E5M2", "f8E4M3FN", "f8E8M0FNU", 32, "f8E"),
        ("i8", "i8", "f16", 64, "si8"),
        ("i8", "i4", "f32", 32, "si8"),
        ("f4E2M1FN", "f4E2M1FN", "f8E8M0FNU", 32, "bf16"),
    ],
)
def test_block_scales_on_both_sides(build, a, b, scale, block, operands):
    left = Factor("mk", a, scale, {"m": 1, "k": block})
    right = Factor("nk", b, scale, {"n": 128 if block == 128 else 1, "k": block}, weights=ALL)
    matmul = Matmul(left, right, {"n": 136, "k": 304})
    program = build(matmul.write(), "--fp8-sums")
    assert f"wgmma of {operands}" in program.paths[-1]
    assert operands == "bf16" or "promoted" in program.paths[-1]
    check(program, matmul, m=70)


@pytest.mark.parametrize("element", ["bf16", "i8"])
def test_one_stage_of_k_leaves_no_loop(build, element):
    """The sums must still be zeroed before the first fence."""
    matmul = Matmul(Factor("mk", "bf16"), Factor("nk", element), {"m": 40, "n": 72, "k": 48})
    check(build(matmul.write()), matmul)


def test_the_tile_is_chosen_at_launch(build):
    layer = make_layer("int8", "right", n=256, k=128)
    program = build(layer.write())
    for m, tile in (2, "128x16"), (17, "128x64"), (300, "128x256"):
        check(program, layer, m=m)
        assert tile in program.list_kernels()


@pytest.mark.parametrize(("flags", "launches"), [([], 1), (["--disable=last-block"], 2)])
def test_k_is_split_to_occupy_the_gpu(build, flags, launches):
    layer = make_layer("int4", "right", m=16, n=256, k=2176)
    program = build(layer.write(), *flags)
    check(program, layer, multiprocessors=132)
    assert len(program.launches) == launches and program.launches[0]["blocks"] > 2
    check(program, layer, multiprocessors=1)
    assert [launch["blocks"] for launch in program.launches] == [2]


def test_narrow_tiles_run_two_to_a_multiprocessor(build):
    layer = make_layer("int4", "right", m=16, n=128, k=1024)
    program = build(layer.write())
    check(program, layer, multiprocessors=1)
    assert [launch["blocks"] for launch in program.launches] == [2]


def test_two_blocks_share_their_loads(build):
    matmul = Matmul(Factor("mk", "bf16"), Factor("nk", "bf16"), {"m": 768, "n": 512, "k": 320})
    program = build(matmul.write())
    check(program, matmul, multiprocessors=1)
    alone = program.count("global_reads")
    # Each block also takes several tiles, around the ring more than once.
    check(program, matmul, multiprocessors=4)
    assert program.count("global_reads") == alone * 2 // 3


def test_f32_takes_tensor_cores_only_when_asked(build):
    matmul = Matmul(Factor("mk"), Factor("nk"), {"m": 64, "n": 64, "k": 64})
    assert build(matmul.write()).paths == ["tiles of multiply-adds"]
    program = build(matmul.write(), "--tf32")
    check(program, matmul)


@pytest.mark.parametrize("scale", [None, "f32"])
def test_fp8_is_multiplied_in_f16_unless_asked(build, scale):
    left = Factor("mk", "f8E4M3FN", scale, {"m": 1, "k": 128})
    right = Factor("nk", "f8E5M2", scale, {"n": 128, "k": 128}, weights=ALL)
    matmul = Matmul(left, right, {"n": 72, "k": 304})
    program = build(matmul.write())
    assert "wgmma of f16" in program.paths[-1]
    check(program, matmul, m=40)


def test_check_allows_for_tf32_only_when_told(build):
    program = build(
        Matmul(Factor("mk"), Factor("nk"), {"m": 16, "n": 16, "k": 32}).write(), "--tf32"
    )
    command = "check", program.folder / "model.mlir", "--device=hopper-sim"
    for flags in ["--tf32"], ["--tf32", "--artifact", program.artifact]:
        assert "UNDECIDED" not in tercet(*command, *flags)
    with pytest.raises(Refused, match="but the reference has"):
        tercet(*command, "--artifact", program.artifact)


def test_check_allows_for_the_sums_of_fp8_and_no_others(tmp_path):
    def find_allowed(element, *flags):
        factors = Factor("mk", element), Factor("nk", element)
        (model := tmp_path / "model.mlir").write_text(Matmul(*factors, {}).write())
        values = np.resize([1.125, 96], (2, 32)).astype(DTYPES[element])
        inputs = [write_tensor(tmp_path / element, values)] * 2
        return float(check_files(model, inputs, "--device=hopper-sim", *flags).split()[-1])

    assert find_allowed("f8E4M3FN") < 1 < find_allowed("f8E4M3FN", "--fp8-sums") < 1000
    assert find_allowed("f16", "--fp8-sums") < 1


def test_a_long_sum_is_split_even_where_tiles_are_many(build):
    matmul = Matmul(Factor("mk", "f16"), Factor("nk", "f16"), {"m": 16, "n": 16})
    program = build(matmul.write(), "--disable=split-reduction")
    check(program, matmul, k=40_000)
    assert [launch["blocks"] for launch in program.launches] == [2]


def test_convolution_with_an_epilogue_is_one_kernel(build):
    program = build("""
        func.func @main(%x: tensor<?x9x9x16xf16>, %w: tensor<3x3x16x24xf16>,
            %c: tensor<?x7x7x24xf32>) -> tensor<?x7x7x24xf32> {
          %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<?x9x9x16xf16>, tensor<3x3x16x24xf16>)
              outs(%c : tensor<?x7x7x24xf32>) -> tensor<?x7x7x24xf32>
          %size = math.absf %y : tensor<?x7x7x24xf32>
          return %size : tensor<?x7x7x24xf32>
        }""")
    random = np.random.default_rng(0)
    x, w, c = (random.integers(-4, 5, s) for s in [(3, 9, 9, 16), (3, 3, 16, 24), (3, 7, 7, 24)])
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    expected = abs(np.einsum("nhwcij,ijcf->nhwf", windows, w) + c).astype(np.float32)
    inputs = x.astype(DTYPES["f16"]), w.astype(DTYPES["f16"]), c.astype(np.float32)
    assert_outputs(program(*inputs), [expected], 0, 0)
    assert len(program.launches) == 1 and "wgmma" in program.list_kernels()


@pytest.mark.parametrize("flags", [(), ("--fp8-sums",)])
def test_fp8_with_a_scale_for_each_square_of_a_weight(build, flags):
    x = Factor("mk", "f8E4M3FN", "f32", {"m": 1, "k": 128})
    weight = Factor("nk", "f8E4M3FN", "f32", {"n": 128, "k": 128}, weights=ALL)
    matmul = Matmul(x, weight, {"n": 272, "k": 384})
    program = build(matmul.write(), *flags)
    assert f"wgmma of {'f8E4M3FN' if flags else 'f16'}, A packed" in program.paths[-1]
    check(program, matmul, m=70)


@pytest.mark.parametrize("weights", [(), ALL])
def test_tma_stores_leave_out_what_lies_past_the_edges(build, weights):
    matmul = Matmul(
        Factor("mk", "bf16"), Factor("nk", "bf16", weights=weights), {"n": 148, "k": 64}
    )
    program = build(matmul.write())
    check(program, matmul, m=301)
    assert program.count("global_writes") > 0
    assert not any(program.launches[-1]["global_writes"]["accesses"])


@pytest.mark.parametrize(
    "weight",
    [
        Factor("nk", "bf16", weights=ALL),
        Factor("kn", "i8", "f32", {"n": 1}, weights=ALL),
        Factor("nk", "u4", "f16", {"n": 1, "k": 32}, True, ALL),
        Factor("nk", "f4E2M1FN", "f8E8M0FNU", {"n": 1, "k": 32}, weights=ALL),
    ],
    ids=lambda weight: weight.element,
)
@pytest.mark.parametrize("depth", [96, 4384])
def test_one_row_reads_the_weight_that_tiles_do(build, weight, depth):
    matmul = Matmul(Factor("mk", "bf16"), weight, {"n": 150, "k": depth})
    program = build(matmul.write())
    check(program, matmul, m=2)
    inputs, expected = matmul.draw_call(m=1)
    assert_outputs(program(*inputs, multiprocessors=1), [expected], 0, 0)
    assert len(program.launches) == 1 and "matvec" in program.list_kernels()
