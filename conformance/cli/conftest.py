import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAM = os.environ["TERCET"]

# One kernel, an input with a name that two dimensions share, and two outputs.
SUM = """
func.func @main(%a: tensor<?x3xf32> {tercet.name = "a", tercet.dims = ["rows", ""]},
                %b: tensor<?x3xf32> {tercet.name = "b", tercet.dims = ["rows", ""]})
    -> (tensor<?x3xf32> {tercet.name = "sum"}, tensor<?x3xf32> {tercet.name = "same"}) {
  %sum = linalg.add ins(%a, %b : tensor<?x3xf32>, tensor<?x3xf32>)
                    outs(%a : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %sum, %b : tensor<?x3xf32>, tensor<?x3xf32>
}
"""


class Tercet:
    """Runs the command in the test's directory. Arguments are split at spaces."""

    program = PROGRAM

    def run(self, line, status, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        result = subprocess.run([self.program, *line.split(" ")], text=True, **options)
        assert result.returncode == status, result.stderr
        return result

    def succeed(self, line, **options):
        result = self.run(line, 0, **options)
        assert result.stderr == ""
        return result.stdout

    def fail(self, line, *causes, status=1, **options):
        """Also checks that the message is short and plain, and that no file changed."""
        before = self.list_files()
        message = self.run(line, status, **options).stderr
        assert message.startswith("tercet: error: ")
        assert all(cause in message for cause in causes), message
        assert len(message.splitlines()) <= 6 and "\x1b" not in message
        assert self.list_files() == before

    @staticmethod
    def list_files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def tercet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return Tercet()


@pytest.fixture(scope="session")
def compile_once(tmp_path_factory):
    """Gives the artifact for some MLIR text."""
    artifacts = {}

    def compile_text(text):
        if text not in artifacts:
            directory = tmp_path_factory.mktemp("artifact")
            (directory / "model.mlir").write_text(text)
            Tercet().succeed("compile model.mlir -o model.tct", cwd=directory)
            artifacts[text] = (directory / "model.tct").read_bytes()
        return artifacts[text]

    return compile_text


@pytest.fixture
def summing(tercet, compile_once):
    """Lays out sum.mlir, sum.tct, a.npy and b.npy, and gives the two arrays."""
    Path("sum.mlir").write_text(SUM)
    Path("sum.tct").write_bytes(compile_once(SUM))
    a = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.save("a.npy", a)
    np.save("b.npy", 10 * a)
    return a, 10 * a
