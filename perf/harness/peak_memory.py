"""Prints the bytes by which loading an engine and making a call raise the peak resident size.

Usage: peak_memory.py MODEL.onnx|MODEL.tct THREADS INPUTS.npz. Python and NumPy are not counted.
"""

import re
import sys
from pathlib import Path

import numpy as np

from perf.peers.engines import OnnxRuntime, Tercet


def read_status(field: str) -> int:
    (kibibytes,) = re.findall(field + r":\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


if __name__ == "__main__":
    file, threads, archive = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    inputs = dict(np.load(archive))
    before = read_status("VmRSS")
    engine = Tercet(file, threads) if file.suffix == ".tct" else OnnxRuntime(file, threads)
    engine.prepare(inputs)()
    print(read_status("VmHWM") - before)
