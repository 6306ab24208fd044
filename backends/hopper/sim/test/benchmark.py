"""How long the simulator takes over Triton's matmuls of 256 cubed, from loading to the result."""

import os
import statistics
import time

import numpy as np

from backends.hopper.sim.test.cuda_driver import Driver
from backends.hopper.sim.test.triton_launch import multiply

SIZE, RUNS = 256, 9


def main() -> None:
    driver = Driver(os.environ["SIMULATOR"])
    a, b = np.random.default_rng(0).integers(-4, 5, (2, SIZE, SIZE))
    for name in ("tma-bf16", "pointers-bf16", "tma-register-i8-bf16", "tma-specialized"):
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            c = multiply(driver, name, a, b)
            seconds.append(time.perf_counter() - start)
            np.testing.assert_array_equal(c, a @ b)
        median = statistics.median(seconds)
        print(f"{name:<22} {median:.3f} s ({min(seconds):.3f} to {max(seconds):.3f})")


if __name__ == "__main__":
    main()
