"""A matmul in Triton, in the variants that its users would tune over."""

import contextlib
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def matmul(
    x: tl.tensor,
    w: tl.tensor,
    scales: tl.tensor,
    y: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BITS: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    TMA: tl.constexpr,
    WEIGHT_LEFT: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    """The weight is stored by columns. On the left, it can stay in registers once decoded.

    Each of the `SPLITS` parts of k has a matrix of its own in `y`.
    """
    band: tl.constexpr = min(8, M // BM)
    row = (tl.program_id(0) // (band * (N // BN)) * band + tl.program_id(0) % band) * BM
    column = tl.program_id(0) // band % (N // BN) * BN
    rows, columns = row + tl.arange(0, BM), column + tl.arange(0, BN)
    together: tl.constexpr = 2 if BITS == 4 else 1
    sums = tl.zeros((BN, BM) if WEIGHT_LEFT else (BM, BN), tl.float32)
    part = tl.program_id(1)
    for step in range(0, K // SPLITS, BK):
        k = part * (K // SPLITS) + step
        if TMA:
            values, weights = x.load([row, k]), w.load([column, k // together])
        else:
            values = tl.load(x + rows[:, None] * K + k + tl.arange(0, BK)[None, :])
            start = w + columns[:, None] * (K // together) + k // together
            weights = tl.load(start + tl.arange(0, BK // together)[None, :])
        if BITS == 4:
            weights = tl.interleave(weights << 4 >> 4, weights >> 4).to(tl.bfloat16)
            weights *= tl.load(scales + k // 128 * N + columns)[:, None]
        if WEIGHT_LEFT:
            sums = tl.dot(weights.to(tl.bfloat16), values.T, sums)
        else:
            sums = tl.dot(values, weights.to(tl.bfloat16).T, sums)
    if WEIGHT_LEFT:
        sums = sums.T
    if BITS == 8:
        sums *= tl.load(scales + columns)[None, :]
    places = part * (M * N) + rows[:, None] * N + columns[None, :]
    tl.store(y + places, sums.to(y.dtype.element_ty))


@triton.jit
def add_parts(
    parts: tl.tensor, y: tl.tensor, SIZE: tl.constexpr, SPLITS: tl.constexpr, EACH: tl.constexpr
) -> None:
    places = tl.program_id(0) * EACH + tl.arange(0, EACH)
    terms = tl.load(parts + tl.arange(0, SPLITS)[:, None] * SIZE + places[None, :])
    tl.store(y + places, tl.sum(terms, 0).to(tl.bfloat16))


def list_variants(
    x: torch.Tensor, w: torch.Tensor, scales: torch.Tensor, y: torch.Tensor
) -> dict[str, Callable[[], object]]:
    """Calls that write and give `y`, by name. One that does not compile raises when called."""
    (m, k), n = x.shape, len(w)
    bits = w.nbytes * 8 // (n * k)
    tiles = [(256, 128, 64), (128, 256, 64), (128, 128, 64), (128, 128, 128), (256, 128, 128)]
    stage_counts, split_counts = [3, 4], [1]
    if m < 128:
        # So few rows give too few tiles to fill a GPU, unless k is split.
        tiles = [(m, 64, 128), (m, 32, 128), (m, 128, 128)]
        stage_counts, split_counts = [4], [1, 2, 4, 8]

    def prepare(
        bm: int, bn: int, bk: int, stages: int, tma: bool, left: bool, splits: int
    ) -> Callable[[], object]:
        operands = [x, w]
        if tma:
            boxes = [bm, bk], [bn, bk * w.shape[1] // k]
            operands = list(map(TensorDescriptor.from_tensor, operands, boxes))
        parts = y if splits == 1 else y.new_empty((splits, m, n), dtype=torch.float32)
        arguments = (*operands, scales, parts, m, n, k, bits, bm, bn, bk, tma, left, splits)
        options = {"num_warps": 8 if bm * bn >= 128 * 128 else 4, "num_stages": stages}
        grid = m // bm * (n // bn), splits
        # This only starts to compile it. The call meets any error again.
        with contextlib.suppress(Exception):
            matmul.warmup(*arguments, grid=grid, **options)

        def call() -> object:
            matmul[grid](*arguments, **options)
            if splits > 1:
                add_parts[(m * n // 256,)](parts, y, m * n, splits, 256)
            return y

        return call

    variants = {}
    sides = (False,) if bits == 16 else (False, True)
    with ThreadPoolExecutor() as pool, triton.AsyncCompileMode(pool, ignore_errors=True):
        for (bm, bn, bk), stages, tma, left, splits in itertools.product(
            tiles, stage_counts, (False, True), sides, split_counts
        ):
            name = f"{bm}x{bn}x{bk}, {stages} stages{', TMA' * tma}{', weight left' * left}"
            name += f", k split in {splits}" * (splits > 1)
            variants[name] = prepare(bm, bn, bk, stages, tma, left, splits)
    return variants
