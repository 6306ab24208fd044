"""A matmul in Triton, in the variants that its users would tune over."""

import functools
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
) -> None:
    """The weight is stored by columns. On the left, it can stay in registers once decoded."""
    band: tl.constexpr = min(8, M // BM)
    row = (tl.program_id(0) // (band * (N // BN)) * band + tl.program_id(0) % band) * BM
    column = tl.program_id(0) // band % (N // BN) * BN
    rows, columns = row + tl.arange(0, BM), column + tl.arange(0, BN)
    together: tl.constexpr = 2 if BITS == 4 else 1
    sums = tl.zeros((BN, BM) if WEIGHT_LEFT else (BM, BN), tl.float32)
    for k in range(0, K, BK):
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
    tl.store(y + rows[:, None] * N + columns[None, :], sums.to(tl.bfloat16))


def list_variants(
    x: torch.Tensor, w: torch.Tensor, scales: torch.Tensor, y: torch.Tensor
) -> dict[str, Callable[[], object]]:
    """Calls that write `y`, by name. Some may need more memory than a block has."""
    (m, k), n = x.shape, len(w)
    bits = w.nbytes * 8 // (n * k)
    tiles = [(256, 128, 64), (128, 256, 64), (128, 128, 64), (128, 128, 128), (256, 128, 128)]
    if m < 128:
        tiles = [(m, 64, 128), (m, 32, 128), (m, 128, 128)]
    variants: dict[str, Callable[[], object]] = {}
    with ThreadPoolExecutor() as pool, triton.AsyncCompileMode(pool):
        for (bm, bn, bk), stages, tma, left in itertools.product(
            tiles, (3, 4), (False, True), (False,) if bits == 16 else (False, True)
        ):
            operands = [x, w]
            if tma:
                boxes = [bm, bk], [bn, bk * w.shape[1] // k]
                operands = list(map(TensorDescriptor.from_tensor, operands, boxes))
            arguments = (*operands, scales, y, m, n, k, bits, bm, bn, bk, tma, left)
            options = {"num_warps": 8 if bm * bn >= 128 * 128 else 4, "num_stages": stages}
            grid = (m // bm * (n // bn),)
            matmul.warmup(*arguments, grid=grid, **options)
            name = f"{bm}x{bn}x{bk}, {stages} stages{', TMA' * tma}{', weight left' * left}"
            variants[name] = functools.partial(matmul[grid], *arguments, **options)
    return variants
