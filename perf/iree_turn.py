"""One turn of IREE on Vulkan. It has a process to itself, as one of its threads never rests."""

import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from perf.timing import time_calls


def fetch(device: Any, array: Any) -> np.ndarray:
    """IREE's own `to_host` fails on a driver that imports only whole pages."""
    from iree.runtime import BufferUsage, HalFence, MemoryType

    source = array._buffer_view.get_buffer()
    staging = device.allocator.allocate_buffer(
        memory_type=MemoryType.HOST_LOCAL | MemoryType.DEVICE_VISIBLE,
        allowed_usage=BufferUsage.TRANSFER_TARGET | BufferUsage.MAPPING_SCOPED,
        allocation_size=source.byte_length(),
    )
    semaphore = device.create_semaphore(0)
    done = HalFence.create_at(semaphore, 1)
    device.queue_copy(source, staging, HalFence.create_at(semaphore, 0), done)
    done.wait()
    return np.array(staging.map().asarray(array.shape, array.dtype))


def run_here(module: Path, inputs: list[np.ndarray]) -> tuple[np.ndarray, float]:
    import iree.runtime

    os.environ["IREE_HAL_VULKAN_LIBVULKAN_PATH"] = str(
        Path(os.environ["TERCET_VULKAN_LOADER"]).parent
    )
    config = iree.runtime.Config(device=iree.runtime.get_driver("vulkan").create_default_device())
    loaded = iree.runtime.VmModule.copy_buffer(config.vm_instance, module.read_bytes())
    (entry,) = (name for name in loaded.function_names if not re.search(r"^__|\$", name))
    function = iree.runtime.load_vm_module(loaded, config)[entry]
    result = fetch(config.device, function(*inputs))
    return result, time_calls(lambda: fetch(config.device, function(*inputs)))


def take_iree_turn(module: Path, inputs: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """Gives the model's result, and the median seconds of a call."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_here, module, inputs).result()
