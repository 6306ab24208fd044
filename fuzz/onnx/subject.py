"""Runs a model through the `tercet` command, so that any build of it can be the subject."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from conformance.harness.programs import run_files, tercet
from conformance.harness.tensor_files import write_tensor

Arrays = Sequence[np.ndarray]


def run_calls(
    model: onnx.ModelProto, calls: Sequence[Arrays], device: str, directory: Path
) -> list[Arrays]:
    """Raises `Refused` for an error, and `AssertionError` for a crash."""
    source, artifact = directory / "model.onnx", directory / "model.tct"
    onnx.save(model, source)
    tercet("compile", source, "-o", artifact, f"--device={device}", "--hopper=ptx")
    results: list[Arrays] = []
    for call, inputs in enumerate(calls):
        files = [write_tensor(directory / f"{call}-{i}", x) for i, x in enumerate(inputs)]
        results.append(run_files(artifact, files, directory / str(call), f"--device={device}"))
    return results


def write_case(
    directory: Path, about: str, model: onnx.ModelProto, calls: Sequence[tuple[Arrays, Arrays]]
) -> None:
    """Writes a conformance case, from the inputs and the right outputs of each call."""
    directory.mkdir(parents=True, exist_ok=True)
    onnx.save(model, directory / "program.onnx")

    def save(stem: str, arrays: Arrays) -> list[str]:
        return [write_tensor(directory / f"{stem}{i}", x).name for i, x in enumerate(arrays)]

    entries = [
        {
            "inputs": [{"file": name} for name in save(f"{call}-x", inputs)],
            "outputs": save(f"{call}-y", outputs),
        }
        for call, (inputs, outputs) in enumerate(calls)
    ]
    index = {"about": about, "program": "program.onnx", "calls": entries}
    (directory / "case.json").write_text(json.dumps(index, indent=2) + "\n")
