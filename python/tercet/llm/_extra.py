"""The libraries of the `llm` extra, which are imported only when they are needed."""

import importlib
from types import ModuleType

from tercet._native import Error


def require(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise Error(f"this needs {error.name}: pip install 'tercet[llm]'") from None
