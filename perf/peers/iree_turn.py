"""One turn of IREE on Vulkan. It has a process to itself, as one of its threads never rests."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from perf.harness.timing import in_new_process, interleave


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

    from perf.peers.iree_engine import load_entry

    os.environ["IREE_HAL_VULKAN_LIBVULKAN_PATH"] = str(
        Path(os.environ["TERCET_VULKAN_LOADER"]).parent
    )
    config = iree.runtime.Config(device=iree.runtime.get_driver("vulkan").create_default_device())
    function = load_entry(module, config)
    result = fetch(config.device, function(*inputs))
    ((seconds,),) = interleave(
        [lambda: fetch(config.device, function(*inputs))], 1, rest=lambda: None
    )
    return result, seconds


def take_iree_turn(module: Path, inputs: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """Gives the model's result, and the median seconds of a call."""
    return in_new_process(partial(run_here, module, inputs))
