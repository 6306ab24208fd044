"""Runs random ONNX models on every device against ONNX's reference evaluator.

That covers import, which Tercet's own reference shares. The exit status is 1 if anything was found.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from conformance.harness.programs import Refused, compile_onnx
from conformance.harness.tensor_files import write_tensor
from fuzz.onnx.graphs import CALLS, Graph, generate


def find_fault(graph: Graph, output: str) -> str | None:
    model = graph.finish(output)
    with tempfile.TemporaryDirectory() as directory:
        try:
            program = compile_onnx(Path(directory), model)
            for call in range(CALLS):
                (result,) = program(*(graph.values[x.name][call] for x in model.graph.input))
                np.testing.assert_array_equal(result, graph.values[output][call], strict=True)
        except (AssertionError, Refused) as error:
            return " ".join(str(error).split())[:300]
    return None


def reduce(graph: Graph, results: list[str]) -> tuple[Graph, str]:
    """Cuts off the steps after the first that goes wrong, and those before that can go."""
    output = next((result for result in results if find_fault(graph, result)), results[-1])
    shorter = map(graph.cut_before, reversed(results[: results.index(output)]))
    return next((cut for cut in shorter if find_fault(cut, output)), graph), output


def write_case(directory: Path, graph: Graph, output: str) -> None:
    model = graph.finish(output)
    directory.mkdir(parents=True, exist_ok=True)
    onnx.save(model, directory / "program.onnx")

    def save(name: str, call: int) -> str:
        return write_tensor(directory / f"{call}-{name}", graph.values[name][call]).name

    calls = [
        {
            "inputs": [{"file": save(x.name, call)} for x in model.graph.input],
            "outputs": [save(output, call)],
        }
        for call in range(CALLS)
    ]
    index = {"about": "", "program": "program.onnx", "calls": calls}
    (directory / "case.json").write_text(json.dumps(index))
    blame = subprocess.run([os.environ["REDUCER"], directory], capture_output=True, text=True)
    index["about"] = blame.stdout.strip() or "Found by fuzzing: it fails only through the command."
    (directory / "case.json").write_text(json.dumps(index, indent=2) + "\n")


def main() -> int:
    for tool in ("TERCET", "REDUCER"):
        os.environ[tool] = os.path.abspath(os.environ[tool])
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:onnx_models --", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--runs", type=int, default=sys.maxsize, help="stops after so many models")
    parser.add_argument("--seed", default=str(random.randrange(2**32)), help="any text")
    parser.add_argument("--findings", type=Path, default=Path("fuzz-findings"))
    options = parser.parse_args()

    print(f"seed {options.seed}", flush=True)
    deadline = time.monotonic() + options.minutes * 60
    reached: Counter[str] = Counter()
    culprits: set[str] = set()
    runs = 0
    while runs < options.runs and time.monotonic() < deadline:
        graph, results = generate(f"{options.seed} {runs}")
        runs += 1
        reached.update({node.op_type for node in graph.finish(results[-1]).graph.node})
        if not (fault := find_fault(graph, results[-1])):
            continue
        graph, output = reduce(graph, results)
        culprit = graph.finish(output).graph.node[-1].op_type
        if culprit not in culprits:
            culprits.add(culprit)
            case = options.findings / f"onnx-{culprit}"
            write_case(case, graph, output)
            print(f"{case}: {find_fault(graph, output) or fault}", flush=True)
    print("op:", ", ".join(f"{op} {count}" for op, count in reached.most_common()))
    print(f"{runs} models, {len(culprits)} distinct findings")
    return 1 if culprits else 0


if __name__ == "__main__":
    sys.exit(main())
