"""The survey at small sizes, on the simulator. Stand-ins play the parts that go wrong."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.bundle.benchmarks import BENCHMARKS
from conformance.bundle.bundle import assemble
from conformance.bundle.parts.llama import Shape


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("bundle")
    cases = [Path("conformance/cases/row-sums-keep-negative-zero")]
    assemble(root, cases, [BENCHMARKS[-1].shrink()])
    return root


def survey(root, results, *arguments):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TERCET_PTXAS": str(Path("conformance/bundle/ptxas").absolute()),
        "TERCET_SURVEY_SEED": "0",
    }
    flags = ["--device=hopper-sim", "--small", f"--results={results}"]
    ended = subprocess.run(
        [sys.executable, root / "survey", *flags, *arguments],
        capture_output=True,
        text=True,
        env=environment,
    )
    files = {file.stem: json.loads(file.read_text()) for file in results.glob("*.json")}
    return ended.returncode, ended.stdout + ended.stderr, files


def test_every_part_passes_and_leaves_its_figures(root, tmp_path):
    status, output, files = survey(root, tmp_path)
    assert status == 0, output
    counts = {name: len(file["steps"]) for name, file in files.items()}
    assert counts == {"cases": 2, "matmuls": 1, "decode": 3, "attention": 4, "fuzz": 6, "tune": 2}
    assert all("simulator" in str(file["devices"]) for file in files.values())
    assert files["decode"]["steps"][2]["bytes_per_second"] > 0
    assert all(step["tuning"]["kernels"] for step in files["tune"]["steps"])


STAND_IN = """import time
from .part import start
with start() as part:
    with part.step("first"):
        {}
    with part.step("second"):
        {}
"""


def test_a_part_that_fails_or_hangs_keeps_its_results_and_ends_no_other(root, tmp_path):
    for name in "survey", "scripts/parts/part.py":
        (copy := tmp_path / "bundle" / name).parent.mkdir(parents=True)
        copy.write_bytes((root / name).read_bytes())
    (copy.parent / "decode.py").write_text(STAND_IN.format("pass", "time.sleep(600)"))
    (copy.parent / "fuzz.py").write_text(STAND_IN.format("1 / 0", "pass"))
    status, output, files = survey(tmp_path / "bundle", tmp_path, "--seconds=10", "decode", "fuzz")
    assert (status, output.splitlines()[-1]) == (1, "decode TIMEOUT, fuzz FAILED"), output
    assert [step["result"] for step in files["decode"]["steps"]] == ["passed", "UNFINISHED"]
    assert [step["result"] for step in files["fuzz"]["steps"]] == ["FAILED", "passed"]


def test_an_unknown_part_is_named(root, tmp_path):
    status, output, _ = survey(root, tmp_path, "decodes")
    assert status == 2 and "no part 'decodes'" in output


def test_a_step_reads_what_llama_8b_has():
    """It has 8,030,261,248 parameters. The embedding and 65 norms are not multiplied by."""
    shape = Shape(32, 32, 8, 128, 14336, 128256)
    assert shape.count_bytes(0) == (8_030_261_248 - (128256 + 65) * 4096) * 4.5 / 8
    assert shape.count_bytes(1) - shape.count_bytes(0) == 128 * 1024
