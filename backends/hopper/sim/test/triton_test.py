"""PTX that Triton wrote must give what NumPy does, and no report."""

import math
import zlib

import ml_dtypes
import numpy as np
import pytest

from backends.hopper.sim.test.cuda_driver import DriverError
from backends.hopper.sim.test.triton_configurations import (
    ARITHMETIC,
    ATOMICS,
    CONFIGURATIONS,
    CONVERSIONS,
    MATMULS,
    UNSWIZZLED,
)
from backends.hopper.sim.test.triton_launch import (
    DTYPES,
    launch,
    list_dtypes,
    multiply,
    read_kernels,
)


@pytest.fixture
def random(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.astype(float), expected.astype(actual.dtype).astype(float))


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", MATMULS)
def test_matmul(make_driver, random, name, seed):
    """Whole numbers have one right sum. With the second seed, every edge is ragged."""
    tile = CONFIGURATIONS[name].constants
    rest = 0 if seed == 1 else 5 if name.startswith("unaligned") else 16
    m, n, k = seed * tile["BM"] - rest, seed * max(tile["BN"], 16) - rest, 7 * tile["BK"] - rest
    most = 127 if list_dtypes(name)[0].kind == "i" else 4
    a, b = random.integers(-most, most + 1, (m, k)), random.integers(-4, 5, (k, n))
    driver = make_driver(seed)
    assert_same(multiply(driver, name, a, b), a @ b)

    (counters,) = driver.launches
    wgmmas = counters.wgmmas_from_shared + counters.wgmmas_from_registers
    assert (wgmmas == 0) == ("mma" in name)
    assert counters.wgmmas_from_registers == wgmmas * ("register" in name)


@pytest.mark.parametrize("name", ["tma-bf16", "tma-tf32", "tma-e4m3", "tma-e5m2", "mma-f16"])
def test_matmul_of_fractions(driver, random, name):
    a, b = (random.standard_normal(s).astype(list_dtypes(name)[0]) for s in [(48, 256), (256, 48)])
    c = multiply(driver, name, a, b)
    if "tf32" in name:
        a, b = ((x.view(np.uint32) >> 13 << 13).view(np.float32) for x in (a, b))
    expected = a.astype(float) @ b.astype(float)
    np.testing.assert_allclose(c, expected, rtol=np.finfo(c.dtype).eps, atol=3e-5)


@pytest.mark.parametrize("name", UNSWIZZLED)
def test_matmul_without_a_swizzle(driver, random, name):
    a, b = random.integers(-9, 10, (2, 64, 64)).astype(np.float16)
    c = launch(driver, name, [1], a, b, np.zeros((64, 64), np.float32))
    assert_same(c, a.astype(int) @ b.astype(int))
    assert driver.launches[0].wgmmas_from_shared == 4


def test_a_real_hazard_of_triton_is_reported(driver):
    """The next turn converts into all of A's registers while three WGMMAs are in flight."""
    with pytest.raises(DriverError, match=r"WGMMA in flight: %r\d+ is an operand"):
        multiply(driver, "tma-operands-overwritten", np.ones((128, 128)), np.ones((128, 128)))


def test_the_kernels_cover_what_their_names_say():
    kernels = read_kernels()
    maps = [box for kernel in kernels.values() for box in kernel["tensor_maps"] or []]
    assert {box["swizzle"] for box in maps} == {0, 1, 2, 3}
    for name, part in {
        "tma-bf16-transposed-a": "1, 1, 1, 0;",
        "tma-f16-transposed-b": "1, 1, 0, 1;",
        "tma-tf32": "k8.f32.tf32.tf32",
        "tma-e4m3": "k32.f32.e4m3.e4m3",
        "tma-i8": "k32.s32.s8.s8",
        "tma-specialized": "setmaxnreg",
        "tma-cluster": "%cluster_ctarank",
        "pointers-bf16": "cp.async.cg",
        "mma-f16": "ldmatrix.sync.aligned.m8n8.x4.trans",
        "functions-fp64": "call.uni",
    }.items():
        assert part in kernels[name]["ptx"], name


def get_softmax(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def test_softmax(driver, random):
    x = 3 * random.standard_normal((5, 777), np.float32)
    y = launch(driver, "softmax", [5], x, np.zeros_like(x), 777)
    np.testing.assert_allclose(y, get_softmax(x.astype(float)), rtol=3e-6)


def test_attention(driver, random):
    q, k, v = (random.standard_normal((n, 64)).astype(np.float16) for n in (128, 320, 320))
    y = launch(driver, "attention", [2], q, k, v, np.zeros(q.shape, np.float32), 320)
    expected = get_softmax(q.astype(float) @ k.T.astype(float) / 8) @ v
    np.testing.assert_allclose(y, expected, atol=3e-4)


@pytest.mark.parametrize("element", ATOMICS)
def test_atomic_add(driver, random, element):
    bins = random.integers(0, 37, 1500, np.int32)
    values = random.integers(-9, 10, 1500).astype(DTYPES[element])
    sums = launch(driver, f"atomic-{element}", [3], bins, values, np.zeros(37, values.dtype), 1500)
    assert_same(sums, np.bincount(bins, values))


def draw(random, dtype, count=512):
    """Of every magnitude."""
    if dtype.kind in "iu":
        return random.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype) >> (
            random.integers(0, 8 * dtype.itemsize, count).astype(dtype)
        )
    if dtype.itemsize == 1:
        return np.resize(np.arange(256, dtype=np.uint8), count).view(dtype)
    # Few bits make ties.
    bits = 2.0 ** random.choice([4, 9, 12, 30, 52], count)
    values = np.round(random.uniform(-2, 2, count) * bits) / bits
    return (values * 2.0 ** random.integers(-26, 14, count)).astype(dtype)


@pytest.mark.parametrize(("source", "target"), CONVERSIONS)
def test_conversion(driver, random, source, target):
    expected = x = draw(random, DTYPES[source], 2048)
    if target.startswith("fp8"):
        most = float(ml_dtypes.finfo(DTYPES[target]).max)
        expected = x.astype(float).clip(-most, most)
    y = launch(driver, f"convert-{source}-{target}", [4], x, np.zeros(x.shape, DTYPES[target]))
    assert_same(y, expected)


@pytest.mark.parametrize("element", ARITHMETIC)
def test_arithmetic(driver, random, element):
    a, b = draw(random, DTYPES[element]), draw(random, DTYPES[element])
    b[(b == 0) | (b == -1)] = 3
    with np.errstate(over="ignore"):
        expected = [a + b, a - b, a * b, np.maximum(a, b), np.where(a < b, -a, abs(b))]
    if a.dtype.kind in "iu":
        rest = np.fmod(a, b)
        expected += [(a - rest) // b, rest, a >> (b & 7), a << (b & 7), a ^ b]
        expected.append(np.cumsum(a, dtype=a.dtype))
    results = launch(driver, f"arithmetic-{element}", [1], a, b, np.zeros_like(expected))
    np.testing.assert_array_equal(results, expected, strict=True)


@pytest.mark.parametrize("element", ["fp32", "fp64"])
def test_libdevice(driver, random, element):
    """Large arguments take the slow paths, which diverge and call."""
    x = random.standard_normal(512) * random.choice([0.01, 0.5, 3, 30, 1e6, 1e18], 512)
    x = np.concatenate([[0, 1, -1, np.inf, -np.inf, np.nan], x[6:]]).astype(DTYPES[element])
    functions = [np.exp, np.expm1, np.log, np.log1p, np.sin, np.cos, np.tan, np.arcsin, np.arctan]
    functions += [np.sinh, np.tanh, np.arcsinh, np.vectorize(math.erf), np.cbrt, np.sqrt]
    functions += [lambda a: abs(a) ** a, lambda a: np.fmod(a, 3), np.floor, np.rint]
    with np.errstate(all="ignore"):
        expected = np.array([function(x.astype(float)) for function in functions], x.dtype)
    y = launch(driver, f"functions-{element}", [4], x, np.zeros_like(expected))
    limits = np.finfo(x.dtype)
    # No function's documented error is above 4 ulp.
    np.testing.assert_allclose(y, expected, 4 * limits.eps, 4 * limits.smallest_subnormal)
