"""Forms of instructions that neither Triton's kernels nor LLVM's reach."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from backends.hopper.sim.test.cuda_driver import DriverError
from backends.hopper.sim.test.kernels import run_kernel, write_kernel

LANES = np.arange(32)


@pytest.fixture
def run(driver, assemble):
    return lambda body, *columns, **options: run_kernel(
        driver, assemble(write_kernel(body)), *columns, **options
    )


def bits(value):
    return int(np.float32(value).view(np.uint32))


def round_exactly(value, dtype, mode):
    """Chooses between the neighbours of a fraction."""
    near = np.array(float(value), dtype)
    candidates = [np.nextafter(near, np.array(end, dtype)) for end in (-np.inf, np.inf)] + [near]
    exact = {Fraction(float(x)): x for x in candidates}
    below, above = max(x for x in exact if x <= value), min(x for x in exact if x >= value)
    nearest = min(below, above, key=lambda x: (abs(x - value), exact[x].tobytes()[0] % 2))
    return float({"rn": nearest, "rm": below, "rp": above, "rz": min(below, above, key=abs)}[mode])


@pytest.mark.parametrize("mode", ["rn", "rz", "rm", "rp"])
def test_directed_rounding(run, mode):
    random = np.random.default_rng(0)
    x = (random.standard_normal((3, 128)) * 2.0 ** random.integers(-24, 8, 128)).astype(np.float32)
    a, b, c = (np.array([Fraction(float(value)) for value in row]) for row in x)
    for body, dtype, exact in [
        (f"add.{mode}.f32 r, a, b;", np.float32, a + b),
        (f"mul.{mode}.f32 r, a, b;", np.float32, a * b),
        (f"div.{mode}.f32 r, a, b;", np.float32, a / b),
        (f"fma.{mode}.f32 r, a, b, c;", np.float32, a * b + c),
        (f"cvt.{mode}.f32.s32 r, a;", np.float32, map(Fraction, x[0].view(np.int32).tolist())),
        (f"cvt.{mode}.f16.f32 h0, a; cvt.f32.f16 r, h0;", np.float16, a),
        (f"cvt.{mode}.bf16.f32 h0, a; cvt.f32.bf16 r, h0;", ml_dtypes.bfloat16, a),
    ]:
        expected = [round_exactly(value, dtype, mode) for value in exact]
        assert run(body, *x).view(np.float32).tolist() == expected, body


NAN, INF = 0x7FFFFFFF, 0x7F800000

# The instruction, its operands and its result.
VALUES = [
    # 1.5 * (1 + 3/128) lies between two values, and the addend is far below f64's last bit.
    ("fma.rn.bf16x2 r, a, b, c;", [0x3FC03FC0, 0x3F833F83, 0x80010001], 0x3FC43FC5),
    ("fma.rn.relu.f16x2 r, a, b, c;", [0xBC003C00, 0x40004000, 0], 0x00004000),
    ("add.sat.f32 r, a, b;", [NAN, bits(1)], 0),
    ("mul.ftz.f32 r, a, b;", [0x80000001, bits(1e30)], 0x80000000),
    ("mul.rz.f32 r, a, b;", [bits(3e38), bits(2)], INF - 1),
    ("sub.f32 r, a, b;", [INF, INF], NAN),
    ("max.f32 r, a, b;", [NAN, bits(-2)], bits(-2)),
    ("max.NaN.f32 r, a, b;", [bits(-2), NAN], NAN),
    ("min.f32 r, a, b;", [0, 0x80000000], 0x80000000),
    ("div.approx.f32 r, a, b;", [bits(3e38), bits(3e38)], 0),
    ("tanh.approx.f32 r, a;", [INF], bits(1)),
    ("cvt.rna.tf32.f32 r, a;", [0x3F801000], 0x3F802000),
    ("cvt.rn.tf32.f32 r, a;", [0x3F801000], 0x3F800000),
    ("cvt.rn.relu.bf16x2.f32 r, a, b;", [bits(2), bits(-1)], 0x40000000),
    ("cvt.rn.satfinite.f16x2.f32 r, a, b;", [INF, bits(-1e9)], 0x7BFFFBFF),
    ("cvt.rn.satfinite.e4m3x2.f32 h0, a, b; cvt.u32.u16 r, h0;", [NAN, INF], 0x7F7E),
    ("cvt.rzi.s32.f32 r, a;", [bits(-1e20)], 0x80000000),
    ("cvt.rzi.u32.f32 r, a;", [bits(-5)], 0),
    ("cvt.rni.s32.f32 r, a;", [NAN], 0),
    ("cvt.rpi.s8.f32 r, a;", [bits(-300)], 0xFFFFFF80),
    ("cvt.sat.u8.s32 r, a;", [300], 255),
    ("add.sat.s32 r, a, b;", [2**31 - 1, 5], 2**31 - 1),
    ("mad.hi.s32 r, a, b, c;", [2**32 - 2, 2**30, 7], 6),
    ("dp4a.u32.s32 r, a, b, c;", [0xFF020304, 0xFF01FE01, 1000], 1000 - 255 + 2 - 6 + 4),
    ("dp2a.hi.s32.u32 r, a, b, c;", [0xFFFF0002, 0xFF030000, 1000], 1000 - 255 + 6),
    ("shl.b32 r, a, b;", [1, 64], 0),
    ("shr.s32 r, a, b;", [2**31, 200], 2**32 - 1),
    ("shf.r.clamp.b32 r, a, b, c;", [1, 2, 40], 2),
    ("prmt.b32 r, a, b, c;", [0x11228344, 0x55667788, 0x7C91], 0x55FFFF83),
    ("bfe.s32 r, a, b, c;", [0x90000000, 28, 9], 0xFFFFFFF9),
    ("bfi.b32 r, a, b, c, 8;", [0xAB, 0x01234567, 28], 0xB1234567),
    ("bfind.s32 r, a;", [0xFFFFFFF0], 3),
    ("bfind.shiftamt.u32 r, a;", [0], 2**32 - 1),
    ("lop3.b32 r, a, b, c, 0xEA;", [0xFF00, 0x0FF0, 0x0003], 0x0F03),
    ("set.ltu.f32.f32 r, a, b;", [NAN, 0], bits(1)),
    ("set.gt.u32.f16x2 r, a, b;", [0x3C000000, 0], 0xFFFF0000),
    ("setp.lo.u32 p|q, a, b; selp.b32 r, 1, 2, q;", [2**31, 1], 1),
    ("testp.subnormal.f32 p, a; selp.b32 r, 1, 2, p;", [5], 1),
    ("mov.b32 r, 010; add.s32 r, r, 0b11; add.s32 r, r, -0x1U;", [0], 10),
    ("mov.f32 r, -1.5e-1;", [0], bits(-0.15)),
]


@pytest.mark.parametrize(("body", "operands", "result"), VALUES, ids=[row[0] for row in VALUES])
def test_value(run, body, operands, result):
    columns = [np.array([operand], np.uint32) for operand in operands]
    assert hex(run(body, *columns, block=1)[0]) == hex(result)


# Each thread starts with its lane in `a`.
EXCHANGES = {
    "shfl.sync.down.b32 r|p, a, 3, 0x181F, -1; @!p mov.b32 r, 99;": np.where(
        LANES % 8 < 5, LANES + 3, 99
    ),
    "shfl.sync.up.b32 r, a, 2, 0x1000, -1;": np.where(LANES % 16 < 2, LANES, LANES - 2),
    "shfl.sync.idx.b32 r, a, 5, 0x1C1F, -1;": LANES // 4 * 4 + 1,
    "setp.lt.u32 p, a, 5; vote.sync.ballot.b32 r, !p, -1;": 0xFFFFFFE0,
    "setp.lt.u32 p, a, 5; vote.sync.uni.pred q, p, -1; selp.b32 r, 1, 2, q;": 2,
    "redux.sync.add.u32 r, a, -1;": 496,
    "and.b32 x, a, 1; match.any.sync.b32 r, x, -1;": 0x55555555 << LANES % 2,
    "setp.lt.u32 p, a, 7; bar.red.popc.u32 r, 0, p;": 7,
    "setp.lt.u32 p, a, 7; @p bra low; barrier.sync 0; bra end; "
    "low: barrier.sync 0; end: mov.b32 r, a;": LANES,
    "setp.lt.u32 p, a, 7; @p exit; bar.sync 0; activemask.b32 r;": 0xFFFFFF80 * (LANES >= 7),
    "mov.u32 r, %lanemask_le;": 2 ** (LANES + 1) - 1,
}


@pytest.mark.parametrize("body", EXCHANGES)
def test_exchange(run, body):
    np.testing.assert_array_equal(run(body, LANES), EXCHANGES[body])


def test_lanes_take_a_lock_in_turn(run):
    counts = run(
        """setp.eq.u32 p, tid, 0; @p st.shared.v2.b32 [tile], {0, 0}; bar.sync 0;
        spin: atom.acquire.cta.shared.cas.b32 x, [tile], 0, 1; setp.ne.u32 p, x, 0; @p bra spin;
        ld.shared.b32 r, [tile+4]; add.u32 x, r, 1; st.shared.b32 [tile+4], x;
        fence.acq_rel.cta; atom.shared.exch.b32 x, [tile], 0;""",
        np.zeros(64),
        block=64,
    )
    assert sorted(counts) == list(range(64))


def test_the_seed_decides_the_order(make_driver):
    ptx = write_kernel("atom.global.add.u32 r, [rows], 1;")
    orders = [run_kernel(make_driver(s), ptx, np.zeros(512), block=128).tolist() for s in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[2]) == list(range(512))


def test_matrix_store_transposes(run):
    words = run(
        """mad.lo.u32 x, tid, 16, tile; stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [x], {a};
        bar.sync 0; mad.lo.u32 x, tid, 4, tile; ld.shared.b32 r, [x];""",
        np.arange(64, dtype=np.uint16).view(np.uint32),
    )
    np.testing.assert_array_equal(words.view(np.uint16), np.arange(64).reshape(8, 8).T.ravel())


def test_wgmma_with_f16_sums_and_a_negated_operand(run):
    """B is the identity's first 8 columns, so the sums are A's."""
    a = np.random.default_rng(0).integers(-9, 9, (2, 256)).astype(np.float16)
    b = np.eye(8, 16, dtype=np.float16).reshape(8, 2, 8).swapaxes(0, 1)
    words = run(
        """mad.lo.u32 x, tid, 4, tile; st.shared.b32 [x], c; fence.proxy.async; bar.sync 0;
        shr.u32 x, tile, 4; cvt.u64.u32 d, x; or.b64 d, d, 0x80000;
        mov.b32 x, 0x3C003C00; mov.b32 r, x; mov.b32 c, 0; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {x, r}, {a, b, c, c}, d, 1, -1, 1, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;""",
        *a.view(np.uint32),
        np.resize(b.ravel().view(np.uint32), 128),
        block=128,
    )
    np.testing.assert_array_equal(words.view(np.float16), 1 - a[1])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("frobnicate.b32 r, a;", "unknown instruction frobnicate.b32"),
        ("mul24.lo.s32 r, a, b;", "unknown instruction mul24.lo.s32"),
        ("prmt.b32.f4e r, a, b, c;", r"unknown instruction prmt.b32.f4e: \.f4e is not modelled"),
        ("add.s32 r, a, b, c;", "unknown instruction add.s32: it has too many operands"),
        ("add.s32 r, a;", "unknown instruction add.s32: it has too few operands"),
        ("add.s32 5, a, b;", "a result must be a declared register"),
        ("add.s32 r, a, h0;", "h0 is too narrow"),
        ("cvt.f16.f32 h0, a;", "it needs a rounding"),
        ("mov.u32 r, %clock;", "%clock is not declared, or is not modelled"),
        ("mov.b16 h0, h4;", "h4 is not declared"),
        ("bra nowhere;", "there is no label nowhere"),
        ("call vprintf;", "does not define the function vprintf"),
        ("add.s32 r a;", "expected ';', but found 'a'"),
    ],
)
def test_refusal_names_the_line(driver, body, message):
    ptx = write_kernel(body)
    line = ptx.partition(body)[0].count("\n") + 1
    with pytest.raises(DriverError, match=f"INVALID_PTX: PTX line {line}: .*{message}"):
        driver.load(ptx)


def test_damaged_text_is_refused_or_loads(driver):
    ptx = write_kernel("\n".join(body for body, _, _ in VALUES))
    random, refused = np.random.default_rng(0), 0
    for _ in range(1000):
        start = random.integers(len(ptx))
        inserted = "".join(random.choice(list('{}[](),;:.-+!|<>%0a \n"/*'), random.integers(3)))
        try:
            driver.load(ptx[:start] + inserted + ptx[start + random.choice([0, 1, 9, 9999]) :])
        except DriverError as error:
            assert "INVALID_PTX" in str(error) or "NOT_FOUND" in str(error)
            refused += 1
    assert 500 < refused < 1000


def test_windows_line_ends(driver):
    ptx = write_kernel("// Doubles.\nadd.u32 r, a, a;").replace("\n", "\r\n")
    np.testing.assert_array_equal(run_kernel(driver, ptx, LANES), 2 * LANES)
