"""IREE's CPU runtime, on a module that is already compiled."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import iree.runtime
import numpy as np

from perf.peers.engines import Inputs


def load_entry(module: Path, config: iree.runtime.Config) -> Callable[..., Any]:
    loaded = iree.runtime.VmModule.copy_buffer(config.vm_instance, module.read_bytes())
    (entry,) = (name for name in loaded.function_names if not re.search(r"^__|\$", name))
    return iree.runtime.load_vm_module(loaded, config)[entry]


class Iree:
    """Inputs must be in the model's order."""

    def __init__(self, module: Path, threads: int) -> None:
        # A count of groups, as a count of cores would leave out their second threads.
        iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        self.config = iree.runtime.Config("local-task")
        self.function = load_entry(module, self.config)

    def prepare(self, inputs: Inputs) -> Callable[[], Any]:
        arguments = [iree.runtime.asdevicearray(self.config.device, x) for x in inputs.values()]
        return lambda: self.function(*arguments)

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        results = self.prepare(inputs)()
        return [np.array(x) for x in (results if isinstance(results, tuple) else [results])]
