"""Checks Tercet's results against its peers', then compares speed, memory and compile time.

A ratio is the best peer's figure over Tercet's, so more is better. The exit status is 1 if a
result is wrong or Tercet fails, whatever the ratios are.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from conformance.llm import llama_build
from perf.harness.cases import Case, Model
from perf.harness.page import write_page
from perf.harness.race import Loaders, race
from perf.harness.results import (
    ONNX_RUNTIME,
    OPENVINO,
    PEERS,
    PYTORCH,
    STATIC,
    TERCET,
    Results,
    Row,
)
from perf.peers.compilers import compile_with_iree, compile_with_tercet, fix_shapes
from perf.peers.engines import Inputs, OnnxRuntime, Tercet
from perf.peers.iree_engine import Iree
from perf.peers.openvino_engine import OpenVino
from perf.peers.torch_engine import PyTorch
from perf.peers.xla_engine import Xla
from perf.workloads.genai import GENAI_EXPORT
from perf.workloads.llm import LANGUAGE_MODELS
from perf.workloads.suite import SUITE, parse_options

LINE = "{:<32} {:>4} {:>9} {:>12}" + " {:>9}" * (len(PEERS) - 1) + " {:>7} {:>13} {:>9} {:>6}  {}"


def measure_limits() -> dict[str, float]:
    limits: dict[str, float] = json.loads(subprocess.check_output([os.environ["LIMITS"]]))
    return limits


def describe_setting(threads: int) -> str:
    cpu = subprocess.check_output([os.environ["TERCET"], "devices"], text=True).splitlines()[0]
    versions = [
        *map(version, ["onnxruntime", "openvino", "torch"]),
        f"of llama-cpp-python {llama_build.VERSION}",
        *map(version, ["iree-base-compiler", "jaxlib"]),
    ]
    peers = ", ".join(f"{peer} {each}" for peer, each in zip(PEERS, versions, strict=True))
    return f"{cpu}\n{peers}; {threads} threads each"


class Comparison:
    """Of one model, which Tercet compiles once for all of its cases."""

    def __init__(self, model: Model, options: argparse.Namespace, directory: Path) -> None:
        self.model, self.options, self.directory = model, options, directory
        self.source, self.artifact = model.obtain(directory), directory / "model.tct"
        self.seconds = compile_with_tercet(self.source, self.artifact, donates=model.donates)

    def prepare_engines(self, inputs: Inputs, failures: dict[str, str]) -> Loaders:
        """OpenVINO, IREE and XLA get the one shape that is timed, as they are faster with it."""
        threads, donates = self.model.threads or self.options.threads, self.model.donates
        fixed = fix_shapes(self.source, inputs, self.directory / "fixed.onnx")
        static, module = self.directory / "static.tct", self.directory / "iree.vmfb"
        compile_with_tercet(fixed, static, donates=donates)
        loaders: Loaders = {
            TERCET: partial(Tercet, self.artifact, threads, donates=donates),
            STATIC: partial(Tercet, static, threads, donates=donates),
            ONNX_RUNTIME: partial(OnnxRuntime, self.source, threads),
            OPENVINO: partial(OpenVino, fixed, threads),
            "IREE": partial(Iree, module, threads),
            "XLA": partial(Xla, fixed, donates=donates),
        }
        if self.model.in_pytorch:
            loaders[PYTORCH] = partial(PyTorch, self.source, threads, self.model.in_pytorch)
        # It takes every CPU that the process may use.
        if threads != self.options.threads:
            del loaders["XLA"]
        if "IREE" in self.options.peers:
            try:
                compile_with_iree(fixed, module)
            except RuntimeError as error:
                failures["IREE"] = str(error)
        chosen = {TERCET, STATIC, *self.options.peers} - set(failures)
        return {name: load for name, load in loaders.items() if name in chosen}

    def compare_speed(self, case: Case, limits: dict[str, float]) -> Row:
        row, inputs = (
            Row(f"{self.model.name}/{case.shape}", "ms", case.least_ratio),
            case.make_inputs(),
        )
        result = race(
            self.prepare_engines(inputs, row.failures),
            inputs,
            self.options.rounds,
            self.model.tolerance,
        )
        result.require(STATIC)
        row.failures = {name: why[:300] for name, why in (row.failures | result.failures).items()}
        if not set(PEERS) & set(result.seconds):
            raise RuntimeError(f"no peer agrees with Tercet on {case.shape}: {row.failures}")
        row.difference = result.difference
        for name, times in result.seconds.items():
            row.figures[name] = [1e3 * seconds / self.model.layers for seconds in times]
        if case.flops or case.bytes:
            # Only a model of many layers is sure to read its weights from memory.
            reading = case.bytes / limits["bytes"] * (self.model.layers > 1)
            least = max((1e3 * case.flops / limits["flops"], "FMA"), (1e3 * reading, "memory"))
            row.bound = least if least[0] else None
        return row

    def compare_memory(self, case: Case) -> Row:
        row = Row(f"{self.model.name}/{case.shape}", "MB", 1)
        np.savez(archive := self.directory / "inputs.npz", allow_pickle=False, **case.make_inputs())
        for engine, file in (TERCET, self.artifact), (ONNX_RUNTIME, self.source):
            arguments = map(str, [file, self.options.threads, archive])
            size = subprocess.check_output(
                [sys.executable, "-m", "perf.harness.peak_memory", *arguments]
            )
            row.figures[engine] = [int(size) / 1e6]
        return row

    def compare(self, limits: dict[str, float]) -> Iterator[Row]:
        for case in self.model.cases:
            yield self.compare_speed(case, limits)
            if "memory" in self.model.measures:
                yield self.compare_memory(case)
        if "compile" in self.model.measures and "IREE" in self.options.peers:
            seconds = compile_with_iree(self.source, self.directory / "iree.vmfb")
            yield Row(self.model.name, "s", 2, {TERCET: [self.seconds], "IREE": [seconds]})


def add_row(results: Results, row: Row, folder: Path) -> None:
    if not results.rows:
        print(LINE.format(*row.describe()))
    print(LINE.format(*row.describe().values()).rstrip())
    for engine, why in row.failures.items():
        print(f"  {engine} is left out: {why!r}")
    results.rows.append(row)
    (folder / "results.json").write_text(json.dumps(asdict(results), indent=1))


def main(target: str, suite: list[Model], peers: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog=f"./bazelw run //perf:{target} --", description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=peers)
    parser.add_argument("--out", default="perf-results", help="gets results.json and index.html")
    options = parse_options(parser, suite, rounds=7)
    folder = Path(os.environ["BUILD_WORKING_DIRECTORY"], options.out)
    folder.mkdir(parents=True, exist_ok=True)

    results, status = Results(describe_setting(options.threads), measure_limits()), 0
    for model in options.models:
        # A shared machine can be slow for minutes.
        if any(case.flops or case.bytes for case in model.cases):
            results.limits = {k: max(v, results.limits[k]) for k, v in measure_limits().items()}
        with tempfile.TemporaryDirectory() as directory:
            try:
                if model.own_comparison:
                    rows = model.own_comparison(model, options)
                else:
                    rows = Comparison(model, options, Path(directory)).compare(results.limits)
                for row in rows:
                    add_row(results, row, folder)
            except (RuntimeError, subprocess.CalledProcessError) as error:
                print(f"{model.name}: FAILED: {error}")
                status = 1
    (folder / "index.html").write_text(write_page(results), "utf-8")
    print(f"\n{results.describe()}\nSee {folder / 'index.html'}")
    return status


if __name__ == "__main__":
    sys.exit(main("compare", [*SUITE, *LANGUAGE_MODELS, GENAI_EXPORT], PEERS))
