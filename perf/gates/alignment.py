"""Proved alignment widens memory accesses on each target, and adds no copy or allocation."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from conformance.kernels.hopper.sass import disassemble
from perf.gates.gate import Counts, Gate, build

# The slice is of memory that the runtime has allocated.
MODEL = """
func.func @main(%x: tensor<?x64xf32>) -> (tensor<?x64xf32>, tensor<?x32xf32>) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x64xf32>
  %own = arith.negf %x : tensor<?x64xf32>
  %part = tensor.extract_slice %own[0, 32] [%rows, 32] [1, 1]
      : tensor<?x64xf32> to tensor<?x32xf32>
  %twice = arith.addf %part, %part : tensor<?x32xf32>
  return %own, %twice : tensor<?x64xf32>, tensor<?x32xf32>
}"""


def list_x86_accesses(directory: Path) -> Iterator[str]:
    """AVX is as wide without alignment, so there it shows in the instruction."""
    for file in directory.glob("k*.s"):
        for kind, register in re.findall(r"vmov([au])ps\s+%([xy])mm\d+, \S*\(", file.read_text()):
            bits = 128 if register == "x" else 256
            yield f"{'aligned' if kind == 'a' else 'unaligned'} {bits}-bit stores"


def list_spirv_accesses(directory: Path) -> Iterator[str]:
    for file in directory.glob("*.spv"):
        text = subprocess.check_output([os.environ["SPIRV_DIS"], file], text=True)
        for kind, size in re.findall(r"Op(Load|Store) .* Aligned (\d+)", text):
            yield f"{8 * int(size)}-bit {kind.lower()}s"


def list_sass_accesses(directory: Path) -> Iterator[str]:
    for file in directory.glob("*.ptx"):
        for kind, suffixes in re.findall(r"\b(LDG|STG)(\S*)", disassemble(file)[1]):
            bits = re.search(r"\d+", suffixes)
            yield f"{bits[0] if bits else 32}-bit {'loads' if kind == 'LDG' else 'stores'}"


def measure(
    target: list[str],
    list_accesses: Callable[[Path], Iterator[str]],
    directory: Path,
    flags: Sequence[str],
) -> Counts:
    (model := directory / "model.mlir").write_text(MODEL)
    build(model, *target, *flags)
    (schedule,) = (file.read_text() for file in directory.glob("*schedule.mlir"))
    kernels = "".join(file.read_text() for file in directory.glob("k*.ll"))
    return dict(sorted(Counter(list_accesses(directory)).items())) | {
        "allocations": schedule.count("tercet.allocate") + len(re.findall("alloca ", kernels)),
        "copies": schedule.count("tercet.make_writable") + kernels.count("@llvm.memcpy"),
    }


GATES = [
    Gate(f"alignment/{name}", partial(measure, target, list_accesses), {"alignment": narrow})
    for name, target, list_accesses, narrow in [
        ("x86", ["--cpu=x86-64-v3"], list_x86_accesses, ["unaligned 256-bit stores"]),
        (
            "spirv",
            ["--target=vulkan", "--vulkan=portable"],
            list_spirv_accesses,
            ["32-bit loads", "32-bit stores"],
        ),
        ("sass", ["--target=hopper", "--hopper=ptx"], list_sass_accesses, ["32-bit stores"]),
    ]
]
