"""Launches what triton_compile.py has written, as Triton's own launcher would."""

import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from backends.hopper.sim.test.cuda_driver import MAX_DYNAMIC_SHARED, Driver
from backends.hopper.sim.test.triton_configurations import CONFIGURATIONS

DTYPES: dict[str, Any] = {
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp8e4nv": np.dtype(ml_dtypes.float8_e4m3fn),
    "fp8e5": np.dtype(ml_dtypes.float8_e5m2),
}


@functools.cache
def read_kernels() -> dict[str, Any]:
    return json.loads(Path(os.environ["TRITON_KERNELS"]).read_text())


def list_dtypes(name: str) -> list[np.dtype]:
    """Of the arguments, or of their elements."""
    texts = (text.removeprefix("tensordesc<").lstrip("*") for text in CONFIGURATIONS[name].types)
    return [DTYPES[text.partition("[")[0]] for text in texts]


def launch(
    driver: Driver, name: str, grid: Sequence[int], *arguments: np.ndarray | int
) -> np.ndarray:
    """Gives the last array as the kernel has left it."""
    configuration, kernel = CONFIGURATIONS[name], read_kernels()[name]
    boxes = iter(kernel["tensor_maps"] or [])
    values: list[np.ndarray | np.generic] = []
    for text, argument in zip(configuration.types, arguments, strict=True):
        if isinstance(argument, int):
            values.append(np.int32(argument))
            continue
        last = np.ascontiguousarray(argument)
        address = driver.upload(last)
        if text.startswith("*"):
            values.append(address)
            continue
        box = next(boxes)
        values.append(driver.map_tensor(address, last, box["block_size"], box["swizzle"]))
        values += [*map(np.int32, last.shape), np.int64(last.shape[1]), np.int64(1)]
    function = driver.load(kernel["ptx"], configuration.kernel)
    driver.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED, kernel["shared"])
    blocks = [grid[0] * configuration.blocks_per_cluster, *grid[1:]]
    scratch = [np.uint64(0)] * 2
    driver.launch(function, [*values, *scratch], blocks, 32 * kernel["warps"], kernel["shared"])
    return driver.download(address, last)


def multiply(driver: Driver, name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    constants, dtypes = CONFIGURATIONS[name].constants, list_dtypes(name)
    (m, k), n = a.shape, b.shape[1]
    return launch(
        driver,
        name,
        [-(-m // constants["BM"]), -(-n // constants["BN"])],
        (a.T if constants["A_IS_KM"] else a).astype(dtypes[0]),
        (b if constants["B_IS_KN"] else b.T).astype(dtypes[1]),
        np.full((m, n), 99, dtypes[2]),
        *([k] if name.startswith("tma") else [m, n, k]),
    )
