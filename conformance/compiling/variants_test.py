"""One artifact for several CPUs."""

import json

import numpy as np
import pytest

from conformance.harness.programs import Refused, check_files, run_files, tercet
from conformance.harness.quantized import ALL, Factor, Matmul
from conformance.harness.tensor_files import write_tensor

BLOCKS = {"n": 1, "k": 32}
FACTORS = {
    "f32": (Factor("mk"), Factor("kn", weights=ALL)),
    "f16": (Factor("mk"), Factor("kn", "f16", weights=ALL)),
    "int4": (Factor("mk"), Factor("kn", "i4", "f16", BLOCKS, weights=ALL)),
    "mxfp4": (Factor("mk"), Factor("nk", "f4E2M1FN", "f8E8M0FNU", BLOCKS, weights=ALL)),
    "dots": (Factor("mk", "i8", "f32", {"m": 1}), Factor("kn", "i4", "f16", BLOCKS, weights=ALL)),
}
HAS_AVX512 = "avx512vl" in tercet("devices")


def build(directory, matmul, cpus):
    (model := directory / "m.mlir").write_text(matmul.write())
    tercet("compile", model, "-o", artifact := directory / f"{cpus}.tct", f"--cpu={cpus}")
    return artifact, json.loads(tercet("inspect", artifact, "--json"))


def write_inputs(directory, inputs):
    return [write_tensor(directory / str(i), value) for i, value in enumerate(inputs)]


def test_the_best_that_the_machine_has_is_run(tmp_path):
    matmul = Matmul(*FACTORS["f32"], {"k": 8, "n": 8})
    artifact, report = build(tmp_path, matmul, "x86-64,x86-64-v4,x86-64-v3,x86-64")
    variants = [target["variant"] for target in report["targets"]]
    assert variants == ["x86-64-v4", "x86-64-v3", "x86-64"]
    files = write_inputs(tmp_path, matmul.draw_call(m=2)[0])
    table = check_files(tmp_path / "m.mlir", files, "--artifact", artifact)
    runs = [name for name in variants if f"not checked: the code for cpu/{name}," not in table]
    assert runs == ["x86-64-v4" if HAS_AVX512 else "x86-64-v3"]


@pytest.mark.parametrize("n", [5, 40, 200])
@pytest.mark.parametrize("name", FACTORS)
def test_variants_read_one_copy_of_a_weight(tmp_path, name, n):
    matmul = Matmul(*FACTORS[name], {"k": 600, "n": n})
    _, alone = build(tmp_path, matmul, "x86-64-v4")
    artifact, both = build(tmp_path, matmul, "x86-64-v3,x86-64-v4")
    assert both["weight_bytes"] == alone["weight_bytes"]
    for m in 1, 4, 20:
        inputs, expected = matmul.draw_call(m=m)
        (actual,) = run_files(artifact, write_inputs(tmp_path, inputs), tmp_path / f"out{m}")
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", FACTORS)
def test_the_narrower_variant_reads_it_too(tmp_path, monkeypatch, name):
    matmul = Matmul(*FACTORS[name], {"k": 600, "n": 200})
    artifact, _ = build(tmp_path, matmul, "x86-64-v3,x86-64-v4")
    monkeypatch.setenv("TERCET_CPU_WITHOUT", "avx512f")
    for m in 1, 4, 20:
        inputs, expected = matmul.draw_call(m=m)
        (actual,) = run_files(artifact, write_inputs(tmp_path, inputs), tmp_path / f"out{m}")
        np.testing.assert_array_equal(actual, expected)


def test_a_machine_with_none_hears_what_the_least_needs(tmp_path, monkeypatch):
    matmul = Matmul(*FACTORS["f32"], {"k": 8, "n": 8})
    artifact, _ = build(tmp_path, matmul, "x86-64-v3,x86-64-v4")
    monkeypatch.setenv("TERCET_CPU_WITHOUT", "avx512f,fma")
    with pytest.raises(Refused, match=r": fma; "):
        run_files(artifact, write_inputs(tmp_path, matmul.draw_call(m=1)[0]), tmp_path / "out")


def test_an_unknown_name_in_a_list(tmp_path):
    with pytest.raises(Refused, match="there is no CPU 'abacus'"):
        build(tmp_path, Matmul(*FACTORS["f32"], {"k": 8, "n": 8}), "x86-64,abacus")
