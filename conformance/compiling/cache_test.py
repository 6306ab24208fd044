"""The kernel cache changes how long a compilation takes, and nothing else."""

import os
import subprocess

import numpy as np
import onnx
import pytest

from conformance.harness.programs import EVERY_TARGET, Refused, normal, parse_onnx, tercet

LAYER = """g (float[N, 24] x) => (float[N, 40] y) {
  product = MatMul(x, w)
  y = Softmax(product)
}"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERCET_KERNEL_CACHE", str(tmp_path / "cache"))
    save("layer.onnx", LAYER)
    return tmp_path / "cache"


def save(name, text, weight=None):
    model = parse_onnx(text)
    weight = normal(24, 40) if weight is None else weight
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, name)


def build(name="layer.onnx", *flags):
    tercet("compile", name, "-o", "out.tct", *flags)
    with open("out.tct", "rb") as file:
        return file.read()


def list_entries(cache):
    return sorted(cache.glob("llvmcache-*"))


def test_a_second_compilation_gives_the_same_bytes_from_the_cache(cache):
    first = build("layer.onnx", *EVERY_TARGET)
    entries = list_entries(cache)
    assert len(entries) >= 7 and first == build("layer.onnx", *EVERY_TARGET)
    assert list_entries(cache) == entries
    assert first == build("layer.onnx", *EVERY_TARGET, "--disable=kernel-cache")


def test_a_hit_runs_no_assembler(cache, monkeypatch, tmp_path):
    ptxas = tmp_path / "ptxas"
    ptxas.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo "release 13.5, V13.5.0"\n'
        f'echo >>{tmp_path}/runs; echo cubin >"$4"\n'
    )
    ptxas.chmod(0o755)
    monkeypatch.setenv("TERCET_PTXAS", str(ptxas))
    for _ in range(2):
        build("layer.onnx", "--target=hopper", "--disable=launch-fusion")
        assert (tmp_path / "runs").read_text() == "\n\n"


def test_another_model_shares_the_kernels_that_it_has_too(cache):
    build()
    before = set(list_entries(cache))
    # Its first kernel is new, so the other two have other ordinals.
    longer = LAYER.replace("=> (", "=> (float[N, 24] r, ").replace("{", "{ r = Relu(x)")
    save("longer.onnx", longer, -normal(24, 40))
    assert build("longer.onnx") == build("longer.onnx", "--disable=kernel-cache")
    assert len(set(list_entries(cache)) - before) == 2, "one kernel, and the host program"


@pytest.mark.parametrize(
    "flags", [["--cpu=x86-64"], ["--disable=alignment"], ["--check-alignment"], ["--tf32"]]
)
def test_options_are_part_of_the_key(cache, flags):
    flags = [*EVERY_TARGET, *flags]
    build("layer.onnx", *EVERY_TARGET)
    assert build("layer.onnx", *flags) == build("layer.onnx", *flags, "--disable=kernel-cache")


def test_errors_name_the_nodes_of_the_model_at_hand(cache):
    np.save("i.npy", np.array([99]))
    for node in "first", "second":
        save("m.onnx", f"g (int64[N] i) => (y) {{ [{node}] y = Gather(w, i) }}")
        with pytest.raises(Refused, match=f'"{node}".*index 99'):
            tercet("run", "m.onnx", "--input=i=i.npy", "--output-dir=out")


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry, _: b"",
        lambda entry, _: entry[: len(entry) // 2],
        lambda entry, _: entry[:99] + bytes([entry[99] ^ 1]) + entry[100:],
        lambda _, other: other,
    ],
    ids=["empty", "cut short", "one bit", "another entry"],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(cache, damage):
    expected = build()
    entries = list_entries(cache)
    whole = [entry.read_bytes() for entry in entries]
    for i, entry in enumerate(entries):
        entry.write_bytes(damage(whole[i], whole[i - 1]))
    assert build() == expected
    assert [entry.read_bytes() for entry in entries] == whole


def test_compilations_at_once(cache):
    command = [os.environ["TERCET"], "compile", "layer.onnx", "-o"]
    processes = [subprocess.Popen([*command, f"{i}.tct"]) for i in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert {(cache.parent / f"{i}.tct").read_bytes() for i in range(4)} == {build()}


def test_the_oldest_entries_go_until_the_rest_fit(cache, monkeypatch):
    monkeypatch.setenv("TERCET_KERNEL_CACHE_MB", "1")
    cache.mkdir()
    for age in range(1, 5):
        (old := cache / f"llvmcache-{age}").write_bytes(bytes(400_000))
        os.utime(old, (1e9 - age,) * 2)
    (cache / "notes.txt").write_bytes(bytes(2_000_000))
    build()
    assert {entry.name for entry in cache.glob("llvmcache-?")} == {"llvmcache-1", "llvmcache-2"}
    assert sum(entry.stat().st_size for entry in list_entries(cache)) <= 2**20
    assert (cache / "notes.txt").exists()


def test_a_folder_that_cannot_be_made_costs_only_time(cache, monkeypatch):
    expected = build()
    monkeypatch.setenv("TERCET_KERNEL_CACHE", "layer.onnx/cache")
    assert build() == expected


def test_a_limit_that_is_no_number(cache, monkeypatch):
    monkeypatch.setenv("TERCET_KERNEL_CACHE_MB", "1GB")
    with pytest.raises(Refused, match="TERCET_KERNEL_CACHE_MB is '1GB'"):
        build()
