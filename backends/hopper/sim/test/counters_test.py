import numpy as np
import pytest

from backends.hopper.sim.test.kernels import run_kernel, write_kernel
from backends.hopper.sim.test.triton_launch import multiply

STORES = {1: "b8 [x], a", 4: "b32 [x], a", 8: "v2.b32 [x], {a, b}", 16: "v4.b32 [x], {a, b, c, r}"}


@pytest.mark.parametrize(
    ("size", "stride", "conflicts"),
    [
        (4, 4, 0),
        (4, 0, 0),
        (1, 1, 0),
        (4, 8, 1),
        (4, 128, 31),
        (4, 132, 0),
        (8, 8, 0),
        (8, 16, 2),
        (16, 16, 0),
        (16, 128, 28),
        (16, 144, 0),
    ],
)
def test_bank_conflicts_and_widths(driver, size, stride, conflicts):
    ptx = write_kernel(f"mad.lo.u32 x, tid, {stride}, tile; st.shared.{STORES[size]};")
    run_kernel(driver, ptx, np.zeros(64))
    (counters,) = driver.launches
    assert counters.bank_conflicts == 2 * conflicts
    assert counters.shared_writes.bytes == 64 * size
    assert list(counters.shared_writes.accesses) == [64 * (2**i == size) for i in range(5)]
    assert counters.shared_reads.bytes == 0
    assert (counters.global_reads.bytes, counters.global_reads.accesses[4]) == (64 * 16, 64)
    assert (counters.global_writes.bytes, counters.global_writes.accesses[2]) == (64 * 4, 64)
    assert counters.instructions == 2 * 13


def test_traffic_of_a_matmul(driver):
    multiply(driver, "tma-bf16", np.ones((128, 256)), np.ones((256, 128)))
    (counters,) = driver.launches
    operands, result, wgmmas = 2 * 128 * 256 * 2, 128 * 128 * 4, 2 * 256 // 16
    assert (counters.wgmmas_from_shared, counters.wgmmas_from_registers) == (wgmmas, 0)
    assert (counters.global_reads.bytes, counters.global_writes.bytes) == (operands, result)
    assert counters.shared_writes.bytes == operands + result
    assert counters.shared_reads.bytes == wgmmas * (64 + 128) * 32 + result
