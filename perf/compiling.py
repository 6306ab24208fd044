"""Measures the compiler: its time on a language model, and its memory on large weights."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import psutil
from onnx.helper import make_node

from perf.harness.builds import build_base
from perf.harness.cases import save_model
from perf.peers.compilers import compile_with_tercet
from perf.workloads.models import export_with_genai

SIDE = 4096
WEIGHT_BYTES = SIDE * SIDE * 2
# Of 0.8 GB and of 8 GB.
LAYERS = 24, 240


def time_decoder(directory: Path, options: argparse.Namespace) -> None:
    model = export_with_genai("HuggingFaceTB/SmolLM2-135M-Instruct")
    artifact, cache = directory / "decoder.tct", directory / "kernels"
    # The program, and its kernel cache.
    ways: dict[str, tuple[Path | None, Path | None]] = {
        "empty cache": (None, None),
        "full cache": (None, cache),
    }
    if options.base:
        ways[options.base] = build_base(options.base, directory).tool, None
    compile_with_tercet(model, artifact, cache=cache)
    rounds = [
        [compile_with_tercet(model, artifact, tool=t, cache=c) for t, c in ways.values()]
        for _ in range(options.rounds)
    ]
    for name, times in zip(ways, zip(*rounds, strict=True), strict=True):
        spread = f"{min(times):.2f}-{max(times):.2f}"
        print(f"SmolLM2-135M in int4, {name:<12} {statistics.median(times):6.2f} s  ({spread})")


def save_layers(directory: Path, layers: int) -> Path:
    """Each layer transposes an f16 weight of the data file, and casts it to bf16."""
    nodes = []
    for i in range(layers):
        nodes += [
            make_node("Transpose", [f"w{i}"], [f"t{i}"]),
            make_node("Cast", [f"t{i}"], [f"n{i}"], to=onnx.TensorProto.BFLOAT16),
            make_node("Cast", [f"n{i}"], [f"b{i}"], to=onnx.TensorProto.FLOAT),
            make_node("MatMul", [f"x{i}", f"b{i}"], ["y" if i + 1 == layers else f"x{i + 1}"]),
        ]
    path = save_model(directory / "layers.onnx", nodes, {"x0": ["rows", SIDE]}, {})
    model = onnx.load(path)
    values = np.random.default_rng(0).standard_normal(SIDE * SIDE).astype(np.float16)
    with (directory / "data").open("wb") as file:
        for i in range(layers):
            weight = model.graph.initializer.add(name=f"w{i}", dims=[SIDE, SIDE])
            weight.data_type = onnx.TensorProto.FLOAT16
            weight.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": "data", "offset": file.tell(), "length": WEIGHT_BYTES}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            np.roll(values, i).tofile(file)
        # The smaller model would stay in the page cache, and the larger might not.
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    path.write_bytes(model.SerializeToString())
    return path


def watch_compiler(model: Path) -> tuple[float, int]:
    """The seconds, and the most resident memory that no file backs, sampled every 10 ms."""
    command = [os.environ["TERCET"], "compile", model, "-o", model.with_suffix(".tct")]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*command, "--disable=kernel-cache"])
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            sizes = [each.memory_info() for each in [process, *process.children()]]
            peak = max(peak, sum(size.rss - size.shared for size in sizes))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, "tercet compile")
    return time.perf_counter() - start, peak


def measure_weights(directory: Path, _: argparse.Namespace) -> None:
    for layers in LAYERS:
        # Replacing the last artifact would make ext4 write this one out at once.
        with tempfile.TemporaryDirectory(dir=directory) as own:
            seconds, peak = watch_compiler(save_layers(Path(own), layers))
        size = layers * WEIGHT_BYTES / 1e9
        print(f"{size:.1f} GB of weights {seconds:6.2f} s {peak / 1e6:6.0f} MB of private memory")


PARTS = {"decoder": time_decoder, "weights": measure_weights}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./bazelw run //perf:compiling --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="matches " + ", ".join(PARTS))
    parser.add_argument("--base", help="a commit that also compiles the language model")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for name, part in PARTS.items():
        if re.search(options.filter, name):
            with tempfile.TemporaryDirectory() as directory:
                part(Path(directory), options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
