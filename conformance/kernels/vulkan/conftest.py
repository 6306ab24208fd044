import itertools
import json
import os
import subprocess

import pytest

from conformance.harness.programs import check_files, name_inputs, run_files, tercet
from conformance.harness.tensor_files import write_tensor


class Compiled:
    """MLIR text, compiled for Vulkan. Every module must pass spirv-val."""

    def __init__(self, folder, text, flags):
        self.folder, self.numbers = folder, itertools.count()
        self.model, self.artifact = folder / "model.mlir", folder / "model.tct"
        folder.mkdir()
        self.model.write_text(text)
        if not any(flag.startswith("--vulkan") for flag in flags):
            flags = ["--vulkan=portable", *flags]
        flags = ["--target=vulkan", f"--dump={folder}", *flags]
        tercet("compile", self.model, "-o", self.artifact, *flags)
        target = json.loads(tercet("inspect", self.artifact, "--json"))["targets"][0]
        self.paths, self.features = target["paths"], target["features"]
        for module in folder.rglob("*.spv"):
            subprocess.run(
                [os.environ["SPIRV_VAL"], "--target-env", "vulkan1.3", module], check=True
            )

    def disassemble(self):
        commands = ([os.environ["SPIRV_DIS"], module] for module in self.folder.glob("*.spv"))
        return "".join(subprocess.check_output(command, text=True) for command in commands)

    def write(self, inputs):
        (folder := self.folder / str(next(self.numbers))).mkdir()
        return folder, [write_tensor(folder / str(i), value) for i, value in enumerate(inputs)]

    def __call__(self, *inputs):
        folder, files = self.write(inputs)
        return run_files(self.artifact, files, folder / "out", "--device=vulkan")

    def print_call(self, *inputs):
        """Gives the standard output."""
        folder, files = self.write(inputs)
        flags = ["--device=vulkan", f"--output-dir={folder}/out"]
        return tercet("run", self.artifact, *name_inputs(files), *flags)

    def check(self, *inputs):
        """Holds a call to the reference, which must be able to tell."""
        _, files = self.write(inputs)
        return check_files(self.model, files, "--artifact", self.artifact, "--device=vulkan")


@pytest.fixture
def build(tmp_path):
    numbers = itertools.count()
    return lambda text, *flags: Compiled(tmp_path / str(next(numbers)), text, flags)


@pytest.fixture(params=[4, 8, 16])
def subgroup_size(request, monkeypatch):
    """Lavapipe's subgroup is a vector of the CPU."""
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", str(32 * request.param))
    assert f"subgroups of {request.param}," in tercet("devices")
    return request.param
