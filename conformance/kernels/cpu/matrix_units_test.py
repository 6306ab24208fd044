"""AMX and AVX512-BF16: on the hardware where there is some, and emulated everywhere."""

import dataclasses
import os
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from conformance.harness.programs import Refused, assert_outputs, normal, parse_onnx
from conformance.harness.quantized import ALL, Factor, Matmul
from conformance.kernels.cpu.programs import assert_same, whole

BF16 = ml_dtypes.bfloat16
HOST_FLAGS = Path("/proc/cpuinfo").read_text().split()
# With real instructions, which a library carries out where the CPU lacks them.
AMX = "host" if "amx_tile" in HOST_FLAGS else "host+trapped-amx"
BF16_DOTS = "host" if "avx512_bf16" in HOST_FLAGS else "x86-64-v3+emulated-avx512bf16"
AMX_CPUS = [AMX, "x86-64-v3+emulated-amx"]
CPUS = [*AMX_CPUS, BF16_DOTS]
ROWS = [{"m": m} for m in (0, 1, 11, 12, 33, 70)]


@pytest.fixture(autouse=True)
def trap_amx(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", os.path.abspath(os.environ["AMX_TRAPS"]))


def check(build, cpu, matmul, shapes):
    program = build(matmul.write(), f"--cpu={cpu}")
    assert re.search("unit=(amx|bf16-dots)", program.describe())
    for sizes in shapes:
        inputs, expected = matmul.draw_call(**sizes)
        assert_same(program(*inputs), [expected])
    return program


@pytest.mark.parametrize("cpu", AMX_CPUS)
@pytest.mark.parametrize(
    ("left", "right", "block"),
    [("u8", "i8", 0), ("i8", "i8", 64), ("u8", "u8", 32), ("i8", "u4", 32), ("u4", "i4", 128)],
)
def test_integers(build, cpu, left, right, block):
    blocks = {"k": block} if block else {}
    a = Factor("mk", left, "f32", {"m": 1, **blocks}, left != "i8")
    b = Factor("nk", right, "f16", {"n": 1, **blocks}, right != "i8", ALL)
    check(build, cpu, Matmul(a, b, {"n": 75, "k": 128 if block == 64 else 83}), ROWS)


@pytest.mark.parametrize("cpu", AMX_CPUS)
@pytest.mark.parametrize("dims", ["bnk", "bkn"])
def test_integers_that_are_no_weights(build, cpu, dims):
    a, b = Factor("bmk", "u8", has_zero_point=True), Factor(dims, "i8", has_zero_point=True)
    shapes = [(2, 13, 37, 45), (1, 40, 70, 129), (1, 3, 16, 64), (1, 20, 4, 0), (1, 20, 0, 4)]
    matmul = Matmul(a, b, {}, sums="i32")
    check(build, cpu, matmul, [dict(zip("bmnk", s, strict=True)) for s in shapes])


@pytest.mark.parametrize("cpu", [*AMX_CPUS, "host"])
@pytest.mark.parametrize("most", [64, 127])
def test_integer_sums_never_saturate(build, cpu, most):
    matmul = Matmul(
        Factor("mk", "u8"), Factor("nk", "i8", weights=ALL), {"n": 32, "k": 4200}, 0, "i32"
    )
    weight = matmul.weights["b", "elements"]
    weight[::2], weight[1::2] = most, -most - most % 2
    a = np.full((13, 4200), 255, np.uint8)
    assert_same(build(matmul.write(), f"--cpu={cpu}")(a), [a.astype(np.int32) @ weight.T])


@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3"])
@pytest.mark.parametrize("most", [64, 128])
def test_small_weights_with_outliers_never_saturate(build, cpu, most):
    """Four weights that meet in one 16-bit sum, at that sum's limit and past it."""
    matmul = Matmul(
        Factor("mk", "u8"), Factor("nk", "i8", weights=ALL), {"n": 96, "k": 640}, 0, "i32"
    )
    weight = matmul.weights["b", "elements"]
    weight[:] = whole(96, 640)
    groups = [
        [32] * 4,
        [33, 32, 32, 32],
        [64, 64, 1, 0],
        [64, -64, 64, 1],
        [most, 0, most, 0],
        [most, 1, 0, 0],
        [most] * 4,
    ]
    for i, group in enumerate(groups):
        for sign in 0, 1:
            places = 64 * i + 32 * sign + 2 * (i % 2) + np.array([0, 1, 4, 5])
            weight[7 * i, places] = np.clip(np.multiply(group, 1 - 2 * sign), -128, 127)
    program = build(matmul.write(), f"--cpu={cpu}")
    assert program.paths() == ["8-bit dots"]
    for rows in 1, 7, 31:
        a = np.full((rows, 640), 255, np.uint8)
        a[1::2] = whole(rows, 640)[1::2].astype(int) * 31 + 128
        assert_same(program(a), [a.astype(np.int32) @ weight.T])


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("element", "scale"), [("bf16", None), ("f4E2M1FN", "f8E8M0FNU"), ("f8E4M3FN", None)]
)
def test_weights_that_fit_bf16(build, cpu, element, scale):
    b = Factor("nk", element, scale, {"n": 1, "k": 32}, weights=ALL)
    check(build, cpu, Matmul(Factor("mk", "bf16"), b, {"n": 75, "k": 1101}), ROWS)


@pytest.mark.parametrize("cpu", AMX_CPUS)
def test_weights_that_take_two_terms(build, cpu):
    b = Factor("nk", "u4", "bf16", {"n": 1, "k": 32}, True, ALL)
    matmul = Matmul(Factor("mk", "bf16"), b, {"n": 37, "k": 70})
    matmul.weights["b", "scale"][:] = 255
    check(build, cpu, matmul, ROWS)


@pytest.mark.parametrize("cpu", CPUS)
def test_bf16_inputs_of_any_size(build, cpu):
    shapes = [(2, 13, 37, 45), (1, 300, 17, 1), (1, 33, 130, 64), (1, 20, 4, 0), (1, 20, 0, 4)]
    matmul = Matmul(Factor("bmk", "bf16"), Factor("bkn", "bf16"), {})
    check(build, cpu, matmul, [dict(zip("bmnk", s, strict=True)) for s in shapes])


@pytest.mark.parametrize("cpu", CPUS)
def test_subnormal_factors_and_sums_are_kept(build, cpu):
    program = build(Matmul(Factor("mk", "bf16"), Factor("kn", "bf16"), {}).write(), f"--cpu={cpu}")
    for left, right in (-130, 10), (10, -130), (-70, -70), (-63, -63):
        a, b = whole(70, 40), whole(40, 70)
        a[35] *= np.float32(2.0**left)
        b[:, 50] *= np.float32(2.0**right)
        expected = (a.astype(float) @ b).astype(np.float32)
        assert expected[35, 50] != 0
        assert_same(program(a.astype(BF16), b.astype(BF16)), [expected])


@pytest.mark.parametrize("cpu", CPUS)
def test_threads_change_no_bit(build, cpu):
    program = build(Matmul(Factor("mk", "bf16"), Factor("kn", "bf16"), {}).write(), f"--cpu={cpu}")
    a, b = normal(290, 200).astype(BF16), normal(200, 150).astype(BF16)
    a[100, 3] = 1e-40
    assert_same(program(a, b, threads=1), program(a, b, threads=5))


@pytest.mark.parametrize("cpu", CPUS)
def test_f32_is_rounded_only_on_request(build, cpu):
    text = Matmul(Factor("mk"), Factor("kn"), {}).write()
    a, b = whole(20, 33) * np.float32(1 + 2**-10), whole(33, 40)
    assert_same(build(text, f"--cpu={cpu}")(a, b), [a @ b])
    assert_same(build(text, f"--cpu={cpu}", "--bf16")(a, b), [whole(20, 33) @ b])


@pytest.mark.parametrize("cpu", CPUS)
def test_convolution(build, cpu):
    model = parse_onnx("g (float[1, 20, H, 9] x) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }")
    x, w = whole(1, 20, 5, 9), whole(40, 20, 3, 3)
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    actual = build(model, f"--cpu={cpu}", "--bf16")(x * np.float32(1 + 2**-10))
    assert_same(actual, [np.einsum("nchwij,fcij->nfhw", windows, w)])


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("element", "flags"), [("bfloat16", []), ("float", ["--bf16"])])
def test_attention(build, cpu, element, flags):
    tensors = ", ".join(f"{element}[1, 2, N, 40] {name}" for name in "qkv")
    text = f"g ({tensors}) => (y) {{ y = Attention<is_causal = 1, scale = 0.25>(q, k, v) }}"
    program = build(parse_onnx(text, 23), f"--cpu={cpu}", *flags)
    assert re.search("attention .*unit=(amx|bf16-dots)", program.describe())
    for tokens in 5, 70, 550:
        q, k, v = inputs = normal(3, 1, 2, tokens, 40).astype(BF16).astype(np.float32) / 2
        powers = np.tril(np.exp(q @ k.swapaxes(2, 3) / 4))
        (y,) = program(*inputs.astype(np.float32 if flags else BF16))
        expected = powers / powers.sum(-1, keepdims=True) @ v
        assert_outputs([y.astype(np.float32)], [expected], 2**-7, 2**-7)


@pytest.mark.parametrize(
    ("cpu", "element", "instruction"),
    [
        ("sapphirerapids", "bf16", "tdpbf16ps"),
        ("sapphirerapids", "u8", "tdpbsud"),
        ("znver4", "bf16", "vdpbf16ps"),
    ],
)
def test_an_artifact_needs_the_unit_or_another_variant(
    build, monkeypatch, tmp_path, cpu, element, instruction
):
    a = Factor("mk", element)
    matmul = Matmul(
        a,
        dataclasses.replace(a, dims="nk", weights=ALL),
        {"n": 64, "k": 64},
        0,
        "f32" if element == "bf16" else "i32",
    )
    inputs, expected = matmul.draw_call(m=20)
    monkeypatch.setenv("TERCET_CPU_WITHOUT", "amx-tile,avx512bf16")
    program = build(matmul.write(), f"--cpu={cpu}", "--dump", tmp_path / "dump")
    assert instruction in next((tmp_path / "dump").glob("k0*.s")).read_text()
    with pytest.raises(Refused, match=r"amx-tile|avx512bf16"):
        program(*inputs)
    assert_same(build(matmul.write(), f"--cpu={cpu},x86-64")(*inputs), [expected])
