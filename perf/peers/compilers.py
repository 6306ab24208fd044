"""Runs Tercet's and IREE's compilers, and gives the seconds."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import onnx

from perf.peers.engines import Inputs

IREE_CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    # MiniLM with dynamic shapes needs more than the default.
    "--iree-llvmcpu-stack-allocation-limit=131072",
)


def run_timed(*command: str | Path, **variables: str) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if result.returncode != 0:
        raise RuntimeError(f"{Path(command[0]).name} failed: {result.stderr[:2000]}")
    return time.perf_counter() - start


def fix_shapes(source: Path, inputs: Inputs, fixed: Path) -> Path:
    model = onnx.load(source)
    for value in model.graph.input:
        dims = value.type.tensor_type.shape.dim
        for dim, size in zip(dims, inputs[value.name].shape, strict=True):
            dim.dim_value = size
    onnx.save(model, fixed)
    return fixed


def compile_with_tercet(
    model: Path,
    artifact: Path,
    *flags: str,
    donates: bool = False,
    tool: Path | None = None,
    cache: Path | None = None,
) -> float:
    """Starts from an empty kernel cache, unless it is given one."""
    command: list[str | Path] = [tool or os.environ["TERCET"], "compile", model, "-o", artifact]
    command += [*flags, *["--donate=0=0"] * donates]
    with tempfile.TemporaryDirectory() as empty:
        return run_timed(*command, TERCET_KERNEL_CACHE=str(cache or empty))


def compile_with_iree(model: Path, module: Path, target: Sequence[str] = IREE_CPU) -> float:
    """The time leaves out IREE's import from ONNX, a separate program."""
    tools = Path(sys.executable).parent
    opset = max(17, *(entry.version for entry in onnx.load(model).opset_import))
    imported = module.with_suffix(".mlir")
    run_timed(tools / "iree-import-onnx", model, f"--opset-version={opset}", "-o", imported)
    return run_timed(tools / "iree-compile", imported, *target, "-o", module)
