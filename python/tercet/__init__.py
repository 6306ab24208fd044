"""Compiles an ONNX or MLIR model once, and runs it at any shape on a CPU or a GPU."""

from tercet._checking import check
from tercet._command import Undecided, devices
from tercet._compiling import compile
from tercet._model import Model, Outputs, Parameter, Traffic, load
from tercet._native import Error
from tercet._tensor import Tensor

__all__ = [
    "Error",
    "Model",
    "Outputs",
    "Parameter",
    "Tensor",
    "Traffic",
    "Undecided",
    "check",
    "compile",
    "devices",
    "load",
]
