"""Prints the bytes by which loading an engine and making a call raise the peak resident size.

Usage: peak_memory.py ENGINE FILE THREADS INPUTS.npz. Python and NumPy are not counted.
"""

import re
import sys
from pathlib import Path

import numpy as np

from perf.engines import ENGINES


def read_status(field: str) -> int:
    (kibibytes,) = re.findall(field + r":\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


if __name__ == "__main__":
    engine, file, threads, archive = sys.argv[1:]
    inputs = dict(np.load(archive))
    before = read_status("VmRSS")
    ENGINES[engine](Path(file), int(threads)).run(inputs)
    print(read_status("VmHWM") - before)
