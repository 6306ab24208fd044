"""Scaled matmuls of every type and granularity, on each of the CPU's paths."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from conformance.harness.quantized import ALL, FLOATS, INTEGERS, SCALES, Factor, Matmul
from conformance.kernels.cpu.programs import assert_same


def check(build, tmp_path, matmul, shapes, *flags):
    """Gives the kernel's assembly. There is one, so nothing is dequantised into a tensor."""
    program = build(matmul.write(), "--dump", tmp_path / "dump", *flags)
    for sizes in shapes:
        inputs, expected = matmul.draw_call(**sizes)
        assert_same(program(*inputs), [expected])
    (kernel,) = (tmp_path / "dump").glob("k[0-9]*.s")
    return kernel.read_text()


@pytest.mark.parametrize("element", [*INTEGERS, *FLOATS])
def test_weights_of_each_type(build, tmp_path, element):
    scale = SCALES[len(element) % 4]
    b = Factor("nk", element, scale, {"n": 1, "k": 32}, element in INTEGERS, ALL)
    matmul = Matmul(Factor("mk"), b, {"n": 37, "k": 563})
    check(build, tmp_path, matmul, [{"m": m} for m in (0, 1, 5, 20)])


@pytest.mark.parametrize("element", [*INTEGERS, *FLOATS])
def test_inputs_of_each_type_with_dynamic_sizes(build, tmp_path, element):
    dims = "nk" if len(element) % 2 or element[0] == "u" else "kn"
    a = Factor("bmk", element, "f8E8M0FNU", {"b": 1, "m": 1, "k": 32})
    b = Factor("b" + dims, element, "f16", {"n": 1, "k": 16}, element in INTEGERS)
    shapes = [(2, 1, 37, 45), (1, 13, 16, 64), (3, 2, 3, 1), (1, 3, 4, 0), (1, 3, 0, 4)]
    check(build, tmp_path, Matmul(a, b, {}), [dict(zip("bmnk", s, strict=True)) for s in shapes])


@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v2", "host"])
@pytest.mark.parametrize(
    ("left", "right"), [("i8", "u4"), ("u8", "i8"), ("u4", "i4"), ("i4", "u8")]
)
def test_integers_on_both_sides_take_dot_products(build, tmp_path, cpu, left, right):
    a = Factor("mk", left, "f32", {"m": 1, "k": 32}, left != "i8")
    b = Factor("nk", right, "f16", {"n": 1, "k": 64}, True, ALL)
    shapes = [{"m": m} for m in (1, 3, 70)]
    assembly = check(build, tmp_path, Matmul(a, b, {"n": 43, "k": 83}), shapes, "--cpu", cpu)
    if cpu == "host" and re.search("avx(512)?_vnni", Path("/proc/cpuinfo").read_text()):
        assert "vpdpbusd" in assembly
    else:
        assert "pmaddwd" in assembly
        assert ("pmaddubsw" in assembly) == (cpu != "x86-64" and right in ("u4", "i4"))


def test_avx512_dot_products(build, tmp_path):
    a, b = Factor("mk", "i8", "f32"), Factor("nk", "u4", "f32", {"n": 1, "k": 32}, True, ALL)
    assembly = check(build, tmp_path, Matmul(a, b, {"n": 99, "k": 64}), [], "--cpu=x86-64-v4")
    assert re.search("vpmaddubsw.*zmm", assembly)


@pytest.mark.parametrize(("cpu", "register"), [("cascadelake", "zmm"), ("alderlake", "ymm")])
@pytest.mark.parametrize("left", ["i8", "u8"])
def test_vnni_dot_products(build, tmp_path, cpu, register, left):
    a, b = Factor("mk", left, "f32"), Factor("nk", "i8", "f32", {"n": 1, "k": 32}, True, ALL)
    assembly = check(build, tmp_path, Matmul(a, b, {"n": 99, "k": 64}), [], "--cpu", cpu)
    assert re.search(f"vpdpbusd.*{register}", assembly)


def draw_factor(random, dims, sums, is_quantized, is_weight, elements):
    dims = "".join(random.permutation(list(dims))) if random.random() < 0.5 else dims
    weights = [part for part in ALL if is_weight and random.random() < 0.85]
    if not is_quantized:
        return Factor(dims, weights=tuple(weights))
    element = str(random.choice(elements))
    choices = {"k": [0, 1, 3, 8, 16, 24, 32, 32, 128]}
    blocks = {dim: int(random.choice(choices.get(dim, [0, 1, 1, 1, 5, 16]))) for dim in dims}
    return Factor(
        dims,
        element,
        str(random.choice(SCALES)) if sums == "f32" and random.random() < 0.9 else None,
        {dim: block for dim, block in blocks.items() if block},
        element in INTEGERS and random.random() < 0.6,
        tuple(weights),
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("TERCET_GRAPHS", 24))))
def test_random_matmuls(build, seed):
    random = np.random.default_rng(seed)
    sums = "i32" if seed % 6 == 0 else "f32"
    elements = [*INTEGERS] if seed % 3 == 0 else [*INTEGERS, *FLOATS]
    batch = ["b" * (random.random() < 0.3) for _ in range(2)]
    weight = random.choice(["a", "b", "b", "b", "neither"])
    a = draw_factor(random, batch[0] + "mk", sums, seed % 3 != 1, weight == "a", elements)
    b = draw_factor(random, batch[1] + "nk", sums, True, weight == "b", elements)

    def draw_sizes():
        choices = {"b": [1, 2, 3], "k": [1, 7, 8, 32, 33, 64, 100, 257, 600]}
        sizes = [1, 1, 2, 6, 7, 16, 17, 32, 70, 300]
        return {dim: int(random.choice(choices.get(dim, sizes))) for dim in "bmnk"}

    fixed = (a.dims if a.weights else "") + (b.dims if b.weights else "")
    static = {d: n for d, n in draw_sizes().items() if d in fixed or random.random() < 0.3}
    matmul = Matmul(a, b, static, seed, sums)
    disabled = random.choice(["fusion", "tiled-contraction", "weight-packing", *[""] * 9])
    cpu = random.choice(["x86-64", "x86-64-v2", *["host"] * 6])
    program = build(matmul.write(), f"--cpu={cpu}", *[f"--disable={disabled}"] * bool(disabled))
    for _ in range(3):
        inputs, expected = matmul.draw_call(**draw_sizes())
        assert_same(program(*inputs), [expected])
