import itertools
import json

import pytest

from conformance.harness.programs import run_files, tercet
from conformance.harness.tensor_files import write_tensor


class Compiled:
    """MLIR text or an ONNX model, compiled for Hopper. A call leaves counters in `launches`."""

    def __init__(self, folder, text, flags):
        self.folder, self.artifact = folder, folder / "model.tct"
        self.numbers, self.launches = itertools.count(), []
        folder.mkdir()
        if isinstance(text, str):
            (model := folder / "model.mlir").write_text(text)
        else:
            (model := folder / "model.onnx").write_bytes(text.SerializeToString())
        tercet("compile", model, "-o", self.artifact, "--target=hopper", *flags)
        self.paths = json.loads(tercet("inspect", self.artifact, "--json"))["targets"][0]["paths"]

    def __call__(self, *inputs, multiprocessors=4, device="hopper-sim"):
        folder = self.folder / str(next(self.numbers))
        folder.mkdir()
        (log := folder / "counters").touch()
        files = [write_tensor(folder / str(i), value) for i, value in enumerate(inputs)]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TERCET_SIM_COUNTERS", str(log))
            patch.setenv("TERCET_SIM_MULTIPROCESSORS", str(multiprocessors))
            outputs = run_files(self.artifact, files, folder / "out", f"--device={device}")
        self.launches = [json.loads(line) for line in log.read_text().splitlines()]
        return outputs

    def list_kernels(self):
        return " ".join(launch["kernel"] for launch in self.launches)

    def count(self, counter):
        values = [launch[counter] for launch in self.launches]
        return sum(value["bytes"] if isinstance(value, dict) else value for value in values)


@pytest.fixture
def build(tmp_path):
    numbers = itertools.count()

    def compile_text(text, *flags, form="ptx"):
        return Compiled(tmp_path / str(next(numbers)), text, [f"--hopper={form}", *flags])

    return compile_text
