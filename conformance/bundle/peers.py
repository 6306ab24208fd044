"""peers.py WEIGHT M N K: prints the seconds that cuBLAS takes for that matmul in bf16, and that
Triton takes with that weight. As in `tercet bench`, each is the median of calls that wait for the
GPU."""

import functools
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import torch
import triton
import triton.language as tl

BLOCK = 128
BITS = {"bf16": 16, "int8": 8, "int4": 4}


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
) -> None:
    """The weight is stored by columns, and is the left operand so that it stays in registers."""
    columns = tl.program_id(0) * BN + tl.arange(0, BN)[:, None]
    rows = tl.program_id(1) * BM + tl.arange(0, BM)[None, :]
    sums = tl.zeros((BN, BM), tl.float32)
    for k in range(0, K, BK):
        if BITS == 4:
            pairs = tl.load(w + columns * (K // 2) + k // 2 + tl.arange(0, BK // 2)[None, :])
            left = tl.interleave(pairs << 4 >> 4, pairs >> 4).to(tl.bfloat16)
            left *= tl.load(scales + k // 128 * N + columns)
        else:
            left = tl.load(w + columns * K + k + tl.arange(0, BK)[None, :]).to(tl.bfloat16)
        sums = tl.dot(left, tl.load(x + rows * K + k + tl.arange(0, BK)[:, None]), sums)
    if BITS == 8:
        sums *= tl.load(scales + columns)
    tl.store(y + rows * N + columns, sums.to(tl.bfloat16))


def measure(call: Callable[[], object], seconds: float = 1) -> float:
    times: list[float] = []
    call()
    torch.cuda.synchronize()
    while sum(times) < seconds:
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    bits, (m, n, k) = BITS[sys.argv[1]], map(int, sys.argv[2:])
    most = 128 if bits == 8 else 8
    x = torch.randint(-2, 3, (m, k), device="cuda").bfloat16()
    whole = torch.randint(-most, most, (n, k), device="cuda", dtype=torch.int8)
    plain = whole.bfloat16()
    w = {16: plain, 8: whole, 4: whole[:, ::2] & 15 | whole[:, 1::2] << 4}[bits].contiguous()
    scales = torch.ones(k // BLOCK, n, device="cuda").bfloat16()
    y, expected = torch.empty(m, n, device="cuda").bfloat16(), (x.float() @ plain.float().T)

    # Only a configuration that gives the right result counts.
    calls = []
    for bm, bn, bk, stages in itertools.product(
        {min(m, 128), min(m, 256)}, (64, 128), (64, 128), (3, 4)
    ):
        launch = matmul[n // bn, m // bm]
        arguments = (x, w, scales, y, m, n, k, bits, bm, bn, bk)
        call = functools.partial(launch, *arguments, num_warps=bn // 16, num_stages=stages)
        y.zero_()
        try:
            call()
        except triton.OutOfResources:
            continue
        if torch.equal(y, expected.bfloat16()):
            calls.append(call)
    cublas = measure(lambda: torch.mm(x, plain.T, out=y))
    print(cublas, measure(min(calls, key=lambda call: measure(call, 0.05))) if calls else 0)


if __name__ == "__main__":
    main()
