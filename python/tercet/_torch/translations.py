"""Where the exporter lacks an op."""

from collections.abc import Callable

import onnxscript
import torch
from torch.export import ExportedProgram

TABLE: dict[Callable[..., object], Callable[..., object]] = {}


def prepare(program: ExportedProgram) -> ExportedProgram:
    return program
