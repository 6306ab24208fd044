"""Runs a model in the simulator, for its counters."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx

from conformance.harness.programs import parse_onnx, run_files
from conformance.harness.tensor_files import write_tensor
from perf.gates.gate import build

Launch = dict[str, Any]
HOPPER = "--target=hopper", "--hopper=ptx"


def build_onnx(directory: Path, text: str, flags: Sequence[str]) -> Path:
    onnx.save(parse_onnx(text, 23), model := directory / "model.onnx")
    return build(model, *HOPPER, *flags)


def simulate(
    artifact: Path, inputs: Sequence[np.ndarray], multiprocessors: int = 132
) -> tuple[list[np.ndarray], list[Launch]]:
    """Gives the outputs, and the counters of each launch."""
    directory = artifact.parent
    files = [write_tensor(directory / str(i), value) for i, value in enumerate(inputs)]
    with mock.patch.dict(
        os.environ,
        TERCET_SIM_COUNTERS=str(log := directory / "counters"),
        TERCET_SIM_MULTIPROCESSORS=str(multiprocessors),
    ):
        outputs = run_files(artifact, files, directory / "out", "--device=hopper-sim")
    return outputs, [json.loads(line) for line in log.read_text().splitlines()]


def to_percent(part: float, whole: float) -> int:
    return int(-(-100 * part // whole))
