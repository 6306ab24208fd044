"""Kernels for Triton to compile. The simulator must be right about PTX that is not Tercet's."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.language.extra import libdevice


@triton.jit
def multiply(a: tl.tensor, b: tl.tensor, sums: tl.tensor) -> tl.tensor:
    # A conversion leaves A in registers.
    return tl.dot(a.to(b.dtype), b, sums, out_dtype=sums.dtype)


@triton.jit
def matmul_pointers(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    A_IS_KM: tl.constexpr,
    B_IS_KN: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    sums = tl.zeros((BM, BN), tl.int32 if b.dtype.element_ty.is_int() else tl.float32)
    for first in range(0, k, BK):
        along = first + tl.arange(0, BK)[None, :]
        down = first + tl.arange(0, BK)[:, None]
        left = a + (along * m + rows if A_IS_KM else rows * k + along)
        right = b + (down * n + columns if B_IS_KN else columns * k + down)
        sums = multiply(
            tl.load(left, (rows < m) & (along < k), 0.0),
            tl.load(right, (columns < n) & (down < k), 0.0),
            sums,
        )
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


@triton.jit
def matmul_tma(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    k: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    A_IS_KM: tl.constexpr,
    B_IS_KN: tl.constexpr,
    SPECIALIZE: tl.constexpr,
) -> None:
    row = tl.program_id(0) * BM
    column = tl.program_id(1) * BN
    sums = tl.zeros((BM, BN), tl.int32 if b.dtype.is_int() else tl.float32)
    for step in tl.range(tl.cdiv(k, BK), warp_specialize=SPECIALIZE):
        left = a.load([step * BK, row]).T if A_IS_KM else a.load([row, step * BK])
        right = b.load([step * BK, column]) if B_IS_KN else b.load([column, step * BK]).T
        sums = multiply(left, right, sums)
    c.store([row, column], sums.to(c.dtype))


@gluon.constexpr_function
def lay_out_core_matrices(is_transposed: bool) -> gl.SharedLinearLayout:
    """Each bit of an offset steps along the rows or the columns."""
    steps = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]
    steps += [[8, 0], [16, 0], [32, 0], [0, 8], [0, 16], [0, 32]]
    return gl.SharedLinearLayout([step[::-1] if is_transposed else step for step in steps])


@gluon.jit
def stage_unswizzled(x: gl.tensor, IS_TRANSPOSED: gl.constexpr) -> gl.shared_memory_descriptor:
    spread: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0])
    rows = gl.arange(0, 64, gl.SliceLayout(1, spread))[:, None]
    columns = gl.arange(0, 64, gl.SliceLayout(0, spread))[None, :]
    layout: gl.constexpr = lay_out_core_matrices(IS_TRANSPOSED)
    return gl.allocate_shared_memory(gl.float16, [64, 64], layout, gl.load(x + rows * 64 + columns))


@gluon.jit
def matmul_unswizzled(
    a: gl.tensor, b: gl.tensor, c: gl.tensor, A_IS_KM: gl.constexpr, B_IS_KN: gl.constexpr
) -> None:
    """64 cubed. Triton leaves out the swizzle only if its lower-level language says so."""
    left, right = stage_unswizzled(a, A_IS_KM), stage_unswizzled(b, not B_IS_KN)
    hopper.fence_async_shared()
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    sums = hopper.warpgroup_mma(left, right, gl.zeros([64, 64], gl.float32, layout))
    rows = gl.arange(0, 64, gl.SliceLayout(1, layout))[:, None]
    gl.store(c + rows * 64 + gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :], sums)


@triton.jit
def attention(q: tl.tensor, k: tl.tensor, v: tl.tensor, y: tl.tensor, length: tl.tensor) -> None:
    """For heads of 64, with an online softmax."""
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    own = tl.program_id(0) * 64 * 64 + tile
    queries = tl.load(q + own)
    most = tl.full((64,), float("-inf"), tl.float32)
    total = tl.zeros((64,), tl.float32)
    sums = tl.zeros((64, 64), tl.float32)
    for first in range(0, length * 64, 64 * 64):
        scores = tl.dot(queries, tl.load(k + first + tile).T) / 8
        higher = tl.maximum(most, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(most - higher)
        total, most = total * decay + tl.sum(weights, 1), higher
        sums = multiply(weights, tl.load(v + first + tile), sums * decay[:, None])
    tl.store(y + own, sums / total[:, None])


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    columns = tl.arange(0, 1024)
    place = tl.program_id(0) * n + columns
    row = tl.load(x + place, columns < n, float("-inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + place, powers / tl.sum(powers), columns < n)


@triton.jit
def atomic_add(bins: tl.tensor, values: tl.tensor, sums: tl.tensor, n: tl.tensor) -> None:
    place = tl.program_id(0) * 512 + tl.arange(0, 512)
    inside = place < n
    tl.atomic_add(sums + tl.load(bins + place, inside), tl.load(values + place, inside), inside)


@triton.jit
def convert(x: tl.tensor, y: tl.tensor) -> None:
    place = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(y + place, tl.load(x + place).to(y.dtype.element_ty))


@triton.jit
def arithmetic(x: tl.tensor, y: tl.tensor, z: tl.tensor) -> None:
    place = tl.arange(0, 512)
    a, b = tl.load(x + place), tl.load(y + place)
    results = [a + b, a - b, a * b, tl.maximum(a, b), tl.where(a < b, -a, tl.abs(b))]
    if a.dtype.is_int():
        results += [a // b, a % b, a >> (b & 7), a << (b & 7), a ^ b, tl.cumsum(a)]
    for i in tl.static_range(len(results)):
        tl.store(z + i * 512 + place, results[i])


@triton.jit
def functions(x: tl.tensor, y: tl.tensor) -> None:
    place = tl.program_id(0) * 128 + tl.arange(0, 128)
    a = tl.load(x + place)
    results = (
        libdevice.exp(a),
        libdevice.expm1(a),
        libdevice.log(a),
        libdevice.log1p(a),
        libdevice.sin(a),
        libdevice.cos(a),
        libdevice.tan(a),
        libdevice.asin(a),
        libdevice.atan(a),
        libdevice.sinh(a),
        libdevice.tanh(a),
        libdevice.asinh(a),
        libdevice.erf(a),
        libdevice.cbrt(a),
        libdevice.sqrt(a),
        libdevice.pow(tl.abs(a), a),
        libdevice.fmod(a, tl.full((128,), 3, a.dtype)),
        libdevice.floor(a),
        libdevice.rint(a),
    )
    for i in tl.static_range(len(results)):
        tl.store(y + i * 128 * tl.num_programs(0) + place, results[i])
