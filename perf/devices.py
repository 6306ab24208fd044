"""Times programs of several logical devices beside the same on one, after comparing results.

Every CPU device has one thread. The exit status is 1 if a figure misses its goal.
"""

import argparse
import itertools
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from perf.harness.cases import random_floats, save_model
from perf.harness.race import Loaders, race
from perf.peers.compilers import compile_with_tercet
from perf.peers.engines import Inputs, Tercet
from perf.workloads.models import download_minilm, minilm_inputs

LEAST_SPEEDUP = 1.7
MOST_GROWTH = 15


def stage(node: onnx.NodeProto, number: int) -> onnx.NodeProto:
    node.device_configurations.add(configuration_id="stages", pipeline_stage=number)
    return node


def save_stages(path: Path, nodes: list[onnx.NodeProto], weights: Inputs, devices: int) -> Path:
    width = len(next(iter(weights.values())))
    model = onnx.load(save_model(path, nodes, {"x": ["rows", width]}, weights))
    model.configuration.add(name="stages", num_devices=devices)
    onnx.save(model, path)
    return path


def save_branches(path: Path, devices: int) -> Path:
    """Two chains of four matmuls, and their sum."""
    nodes, weights = [], {}
    for branch in range(2):
        weights[f"w{branch}"] = np.roll(random_floats(1024, 1024), branch) / 32
        names = ["x", *(f"t{branch}_{layer}" for layer in range(4))]
        for source, result in itertools.pairwise(names):
            node = helper.make_node("MatMul", [source, f"w{branch}"], [result])
            nodes.append(stage(node, branch % devices))
    nodes.append(stage(helper.make_node("Add", ["t0_3", "t1_3"], ["y"]), 0))
    return save_stages(path, nodes, weights, devices)


def save_chain(path: Path, layers: int, devices: int, *, shards: bool) -> Path:
    """Each layer is on the next device, or is cut over all of them. The weights differ."""
    nodes, weights, last = [], {}, "x"
    for layer in range(layers):
        weights[f"w{layer}"] = random_floats(64, 64) / 8 + np.float32(layer / 1e6)
        result = "y" if layer + 1 == layers else f"t{layer}"
        nodes += [
            helper.make_node("MatMul", [last, f"w{layer}"], [f"m{layer}"]),
            helper.make_node("Relu", [f"m{layer}"], [f"r{layer}"]),
            helper.make_node("Add", [f"r{layer}", last], [result]),
        ]
        last = result
        if not shards:
            stage(nodes[-3], layer % devices)
    return save_stages(path, nodes, weights, devices)


def summarise(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):6.2f}  ({min(ratios):.2f}-{max(ratios):.2f})"


def compare(name: str, one: Path, many: Path, devices: str, inputs: Inputs, rounds: int) -> float:
    loaders: Loaders = {
        "cpu": partial(Tercet, one, 1),
        devices: partial(Tercet, many, 1, device=devices),
    }
    result = race(loaders, inputs, rounds)
    result.require(devices)
    alone, together = result.seconds.values()
    ratios = [x / y for x, y in zip(alone, together, strict=True)]
    print(
        f"{name:<48} {statistics.median(alone) * 1e3:8.1f} ms"
        f" {statistics.median(together) * 1e3:8.1f} ms {summarise(ratios)}"
        f"  differs by {result.difference:.1e}",
        flush=True,
    )
    return statistics.median(ratios)


def time_branches(directory: Path, rounds: int) -> bool:
    artifacts = directory / "one.tct", directory / "two.tct"
    for devices, artifact in enumerate(artifacts, 1):
        compile_with_tercet(save_branches(directory / "branches.onnx", devices), artifact)
    inputs = {"x": random_floats(512, 1024)}
    return (
        compare("two branches on cpu,cpu", *artifacts, "cpu,cpu", inputs, rounds) >= LEAST_SPEEDUP
    )


def time_minilm(directory: Path, rounds: int) -> bool:
    model, one, many = download_minilm(directory), directory / "one.tct", directory / "many.tct"
    compile_with_tercet(model, one)
    for split in "pipeline", "tensor":
        for devices in "cpu,cpu", "cpu,cpu,cpu", "cpu,vulkan":
            compile_with_tercet(model, many, f"--split={split}", f"--device={devices}")
            for batch, sequence in (1, 128), (3, 7):
                name = f"minilm {batch}x{sequence}, {split} on {devices}"
                compare(name, one, many, devices, minilm_inputs(batch, sequence), rounds)
    return True


def time_compiling(directory: Path, rounds: int) -> bool:
    is_met = True
    for devices, shards in (4, False), (4, True), (8, True):
        flags = ["--device=" + ",".join(["cpu"] * devices), *["--split=tensor"] * shards]
        models = [
            save_chain(directory / f"{layers}.onnx", layers, devices, shards=shards)
            for layers in ((100, 1000) if not shards else (20, 200))
        ]
        times = [
            [compile_with_tercet(model, directory / "chain.tct", *flags) for model in models]
            for _ in range(min(rounds, 3))
        ]
        small, large = (statistics.median(column) for column in zip(*times, strict=True))
        kind = "sharded" if shards else "staged"
        name = f"compile {models[0].stem} and {models[1].stem} layers, {kind} on {devices}"
        ratios = [second / first for first, second in times]
        print(f"{name:<48} {small:8.1f} s  {large:8.1f} s  {summarise(ratios)}", flush=True)
        is_met &= statistics.median(ratios) <= MOST_GROWTH
    return is_met


PARTS: dict[str, Callable[[Path, int], bool]] = {
    "branches": time_branches,
    "minilm": time_minilm,
    "compile": time_compiling,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./bazelw run //perf:devices --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="matches " + ", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        missed = [
            name
            for name, part in PARTS.items()
            if re.search(options.filter, name) and not part(Path(directory), options.rounds)
        ]
    if missed:
        print("missed the goal:", ", ".join(missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
