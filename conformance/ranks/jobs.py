"""Starts MPI jobs on this machine, over shared memory, and has a model for them."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from conformance.harness.programs import EVERY_TARGET, tercet

PREFIX = Path(os.environ["MPI_PREFIX"])
MPIEXEC = PREFIX / "bin/mpiexec"
# State stays on device 1. The loop's count and the indices are data, and device 2 checks those.
COUNTER = """
func.func @main(%state: tensor<?xf32> {tercet.name = "state", tercet.device = 1},
                %at: tensor<?xi64> {tercet.name = "at"},
                %turns: tensor<i64> {tercet.name = "turns"})
    -> (tensor<?xf32> {tercet.name = "after"}, tensor<?xf32> {tercet.name = "picked"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %same = arith.addi %turns, %turns {tercet.device = 2} : tensor<i64>
  %read = tensor.extract %same[] : tensor<i64>
  %count = arith.index_cast %read : i64 to index
  %after = scf.for %i = %c0 to %count step %c1 iter_args(%x = %state) -> tensor<?xf32> {
    %negated = arith.negf %x {tercet.device = 1} : tensor<?xf32>
    %doubled = arith.addf %negated, %negated {tercet.device = 0} : tensor<?xf32>
    scf.yield %doubled : tensor<?xf32>
  }
  %size = tensor.dim %at, %c0 : tensor<?xi64>
  %empty = tensor.empty(%size) : tensor<?xf32>
  %picked = linalg.map ins(%at : tensor<?xi64>) outs(%empty : tensor<?xf32>) {tercet.device = 2}
    (%place: i64) {
      %index = arith.index_cast %place : i64 to index
      %element = tensor.extract %after[%index] : tensor<?xf32>
      linalg.yield %element : f32
    }
  return %after, %picked : tensor<?xf32>, tensor<?xf32>
}"""


def compile_counter(folder: Path) -> Path:
    """A call multiplies the state by 4 for each of `turns`."""
    (model := folder / "counter.mlir").write_text(COUNTER)
    tercet(
        "compile",
        model,
        "-o",
        artifact := model.with_suffix(".tct"),
        "--donate=state=after",
        *EVERY_TARGET,
    )
    return artifact


def make_environment(**more: str) -> dict[str, str]:
    own = {"TERCET_MPI": str(PREFIX / "lib/libmpi.so.12"), "UCX_TLS": "self,sm"}
    return os.environ | own | {"PYTHONPATH": os.pathsep.join(sys.path)} | more


def start(*command: str | Path, **environment: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [MPIEXEC, "-localhost", "127.0.0.1", *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=make_environment(MPIEXEC_TIMEOUT="120", **environment),
    )


def finish(job: subprocess.Popen[str]) -> tuple[int, str]:
    text = job.communicate()[0]
    return job.returncode, text


def spell_script(script: str, *arguments: str | Path) -> list[str | Path]:
    preamble = "import os, sys, numpy as np, tercet\n"
    return [sys.executable, "-c", preamble + textwrap.dedent(script), *arguments]


def run_script(ranks: int, script: str, *arguments: str | Path, **environment: str) -> str:
    """Gives what it printed."""
    status, text = finish(start("-n", str(ranks), *spell_script(script, *arguments), **environment))
    assert status == 0, text
    return text
