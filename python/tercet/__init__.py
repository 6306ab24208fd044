"""Compiles an ONNX, PyTorch, JAX or MLIR model once, to run at any shape on a CPU or a GPU."""

import pkgutil

# An editable install leaves these sources in the checkout, and has the built files elsewhere.
__path__ = pkgutil.extend_path(__path__, __name__)

from tercet import llm
from tercet._checking import check
from tercet._command import Undecided, devices, get_prefix
from tercet._compiling import compile
from tercet._model import Model, Outputs, Parameter, Traffic, load
from tercet._native import Error, __version__
from tercet._session import InferenceSession
from tercet._tensor import Tensor

__all__ = [
    "Error",
    "InferenceSession",
    "Model",
    "Outputs",
    "Parameter",
    "Tensor",
    "Traffic",
    "Undecided",
    "__version__",
    "check",
    "compile",
    "devices",
    "get_prefix",
    "llm",
    "load",
]
