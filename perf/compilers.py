"""Runs Tercet's and IREE's compilers, each for this machine's CPU, and gives the seconds."""

import os
import subprocess
import sys
import time
from pathlib import Path


def run_timed(*command: str | Path) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{Path(command[0]).name} failed: {result.stderr[:2000]}")
    return time.perf_counter() - start


def compile_with_tercet(model: Path, artifact: Path, *, donates: bool = False) -> float:
    return run_timed(
        os.environ["TERCET"], "compile", model, "-o", artifact, *["--donate=0=0"] * donates
    )


def compile_with_iree(model: Path, directory: Path) -> float:
    """Leaves out IREE's import from ONNX, which is a separate program."""
    tools = Path(sys.executable).parent
    imported = directory / "iree.mlir"
    run_timed(tools / "iree-import-onnx", model, "--opset-version=17", "-o", imported)
    return run_timed(
        tools / "iree-compile",
        imported,
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "-o",
        directory / "iree.vmfb",
    )
