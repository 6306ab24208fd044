"""Runs Tercet's and IREE's compilers, and gives the seconds."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

IREE_CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
)


def run_timed(*command: str | Path) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{Path(command[0]).name} failed: {result.stderr[:2000]}")
    return time.perf_counter() - start


def compile_with_tercet(model: Path, artifact: Path, *flags: str, donates: bool = False) -> float:
    return run_timed(
        os.environ["TERCET"], "compile", model, "-o", artifact, *flags, *["--donate=0=0"] * donates
    )


def compile_with_iree(
    model: Path, directory: Path, target: Sequence[str] = IREE_CPU, opset: int = 17
) -> float:
    """Writes `iree.vmfb`. The time leaves out IREE's import from ONNX, a separate program."""
    tools = Path(sys.executable).parent
    imported = directory / "iree.mlir"
    run_timed(tools / "iree-import-onnx", model, f"--opset-version={opset}", "-o", imported)
    return run_timed(tools / "iree-compile", imported, *target, "-o", directory / "iree.vmfb")
