import itertools
import os
import re

import onnx
import pytest

from conformance.harness.programs import tercet
from conformance.harness.tensor_files import read_tensor, write_tensor


@pytest.fixture
def build(tmp_path):
    """Compiles MLIR text or an ONNX model once, and gives a function that calls it."""
    numbers = itertools.count()

    def compile_model(model, *flags):
        is_text = isinstance(model, str)
        path = tmp_path / f"{next(numbers)}.{'mlir' if is_text else 'onnx'}"
        if is_text:
            path.write_text(model)
        else:
            onnx.save(model, path)
        artifact = path.with_suffix(".tct")
        tercet("compile", path, "-o", artifact, *flags)

        def call(*inputs, threads=3):
            folder = tmp_path / str(next(numbers))
            folder.mkdir()
            options = [f"--threads={threads}", f"--output-dir={folder}/out"]
            for position, value in enumerate(inputs):
                options.append(f"--input={position}={write_tensor(folder / str(position), value)}")
            tercet("run", artifact, *options)
            names = sorted(os.listdir(folder / "out"), key=lambda name: int(name.split(".")[0]))
            return [read_tensor(folder / "out" / name) for name in names]

        call.paths = lambda: re.findall(r"\(cpu: (.*)\)", tercet("inspect", artifact))
        call.describe = lambda: tercet("inspect", artifact, "--json")
        return call

    return compile_model
