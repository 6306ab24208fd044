"""Packs all that is needed to check and time Tercet on a machine that has only a GPU's driver."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from build.prefix import RUNTIME, TOOLS, add_sdk_libraries, copy_files
from conformance.bundle import benchmarks
from conformance.bundle.benchmarks import BENCHMARKS, Benchmark

MAX_BYTES = 40_000_000
# A further case with larger tensors is left out.
MAX_RECORDING_BYTES = 2_000_000

CASES = Path("conformance/cases")

TINY = """func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = arith.addi %x, %x : tensor<4xi32>
  return %y : tensor<4xi32>
}
"""

PROGRAMS = {
    "bin/replay": "conformance/bundle/installed/replay",
    **{
        name: (RUNTIME | TOOLS)[name]
        for name in ("bin/tercet", "lib/libtercet.so.1", "lib/libtercet_hopper_sim.so")
    },
}


def add_programs(root: Path) -> None:
    copy_files(root, PROGRAMS)
    add_sdk_libraries(root)
    shutil.copy("conformance/bundle/run", root)
    shutil.copy("conformance/bundle/survey.py", root / "survey")
    for package in "parts", "peers":
        shutil.copytree(Path("conformance/bundle", package), root / "scripts" / package)
    version = subprocess.check_output(["conformance/bundle/ptxas", "--version"], text=True)
    (root / "ptxas-release").write_text(re.findall(r"release ([\d.]+)", version)[0] + "\n")


def add_recording(root: Path, source: Path) -> None:
    folder = root / "recordings" / source.name
    subprocess.run(["conformance/bundle/record", source, folder], check=True)
    size = sum(file.stat().st_size for file in folder.rglob("*"))
    if source.parent != CASES and size > MAX_RECORDING_BYTES:
        shutil.rmtree(folder)


def add_tiny_recording(root: Path) -> None:
    """The least that shows whether a device can load and run a kernel."""
    with tempfile.TemporaryDirectory() as work:
        (case := Path(work, "tiny")).mkdir()
        (case / "program.mlir").write_text(TINY)
        np.save(case / "x.npy", np.arange(1, 5, dtype=np.int32))
        calls = [{"inputs": [{"file": "x.npy"}]}]
        described = {"about": "Doubles.", "program": "program.mlir", "calls": calls}
        (case / "case.json").write_text(json.dumps(described))
        add_recording(root, case)


def add_benchmark(root: Path, benchmark: Benchmark) -> None:
    folder = root / "benchmarks" / benchmark.get_name()
    folder.mkdir(parents=True)
    digest = benchmarks.write(benchmark, folder)
    (folder / "facts").write_text(
        f"{benchmark.weight} {benchmark.m} {benchmark.n} {benchmark.k} {digest}\n"
    )
    model, artifact = folder / "model.onnx", folder / "model.tct"
    subprocess.run(
        ["cli/bin/tercet", "compile", model, "-o", artifact, "--target=hopper,vulkan"], check=True
    )
    model.unlink()


def assemble(root: Path, sources: Sequence[Path], timed: Sequence[Benchmark]) -> None:
    add_programs(root)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [pool.submit(add_benchmark, root, benchmark) for benchmark in timed]
        jobs.append(pool.submit(add_tiny_recording, root))
        jobs += [pool.submit(add_recording, root, source) for source in sources]
        for job in jobs:
            job.result()


def main(target: str = "//conformance/bundle", further_cases: Iterable[Path] = ()) -> None:
    parser = argparse.ArgumentParser(prog=f"./bazelw run {target} --", description=__doc__)
    parser.add_argument("archive", type=Path, help="the .tar.gz to write")
    archive = os.environ.get("BUILD_WORKING_DIRECTORY", ".") / parser.parse_args().archive
    if not archive.parent.is_dir():
        parser.error(f"there is no folder {archive.parent}")
    sources = sorted([*CASES.iterdir(), *further_cases])
    with tempfile.TemporaryDirectory() as work:
        root, packed = Path(work, "tercet-bundle"), Path(work, "packed")
        assemble(root, sources, BENCHMARKS)
        with tarfile.open(packed, "w:gz") as file:
            file.add(root, root.name)
        if (size := packed.stat().st_size) >= MAX_BYTES:
            sys.exit(f"the bundle has {size:,} bytes, and must have fewer than {MAX_BYTES:,}")
        shutil.move(packed, archive)
    print(f"Wrote {archive}, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
