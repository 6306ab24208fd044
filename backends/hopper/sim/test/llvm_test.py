"""What LLVM's NVPTX makes of llvm_kernel.c must give what its x86 back end does."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest

THREADS, RESULTS = 4000, 64


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_agrees_with_the_host(driver, level):
    random = np.random.default_rng(0)
    inputs = random.integers(0, 2**64, (THREADS, 2), np.uint64)
    inputs[::2] >>= random.integers(0, 64, (THREADS // 2, 2), np.uint64)
    inputs[::5] = (100 * random.standard_normal((THREADS // 5, 2))).view(np.uint64)
    edges = np.array(
        [0, 1, 2**31, 0x7F800000, 0xFC007C00, 0x7FF << 52, 2**63, 2**64 - 1], np.uint64
    )
    inputs[:64] = np.stack(np.meshgrid(edges, edges), -1).reshape(64, 2)

    expected = np.zeros((THREADS, RESULTS), np.uint64)
    outputs = driver.upload(expected)
    compute = ctypes.CDLL(os.environ["HOST_KERNEL"]).compute
    for thread in range(THREADS):
        compute(inputs.ctypes, expected.ctypes, thread)
    kernel = driver.load(Path(os.environ[f"PTX_{level}"]).read_text())
    driver.launch(kernel, [driver.upload(inputs), outputs], THREADS // 100, 100)
    np.testing.assert_array_equal(driver.download(outputs, expected), expected)
