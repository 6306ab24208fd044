"""No command loses a file, opens one up, or reads one that is not the model's."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest

from conformance.harness.programs import parse_onnx

pytestmark = pytest.mark.usefixtures("summing")

SUM = "sum.tct --input a=a.npy --input b=b.npy"
ADD = "g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }"
WEIGHT = np.full((2, 3), 5, np.float32)


def refer(name, location):
    tensor = onnx.TensorProto(name=name, data_type=1, dims=[2, 3], data_location="EXTERNAL")
    tensor.external_data.add(key="location", value=location)
    return tensor


def write_model(path, location, unused=None):
    model = parse_onnx(ADD)
    model.graph.initializer.append(refer("w", location))
    if unused:
        model.graph.initializer.append(refer("unused", unused))
    Path(path).write_bytes(model.SerializeToString())


@pytest.fixture
def external(tercet):
    """m.onnx has its weight in m.data, and one that it never uses in spare.data."""
    write_model("m.onnx", "m.data", "spare.data")
    for name in "m.data", "spare.data":
        WEIGHT.tofile(name)


@pytest.mark.usefixtures("external")
@pytest.mark.parametrize("link", [os.link, os.symlink], ids=["hard", "symbolic"])
@pytest.mark.parametrize(
    ("line", "written", "read"),
    [
        ("compile m.onnx -o d/f", "d/f", "m.onnx"),
        ("compile m.onnx -o d/f", "d/f", "m.data"),
        ("compile m.onnx -o d/f", "d/f", "spare.data"),
        ("compile m.onnx -o o --dump d", "d/1-import.mlir", "m.data"),
        ("compile sum.mlir -o o --dump d", "d/1-import.mlir", "sum.mlir"),
        ("check sum.mlir --input a=a.npy --dump d", "d/1-import.mlir", "a.npy"),
        ("run m.onnx --input x=a.npy --output-dir o --trace d/f", "d/f", "m.onnx"),
        ("run m.onnx --input x=a.npy --output-dir o --trace d/f", "d/f", "m.data"),
        (f"run {SUM} --output-dir o --trace d/f", "d/f", "b.npy"),
        (f"bench {SUM} --trace d/f", "d/f", "sum.tct"),
        (f"run {SUM} --output-dir d --trace t", "d/1.npy", "a.npy"),
        (f"run {SUM} --output-dir d", "d/1.npy", "sum.tct"),
        ("run m.onnx --input x=a.npy --output-dir d", "d/0.npy", "m.data"),
        ("run m.onnx --input x=a.npy --output-dir d --device reference", "d/0.npy", "m.data"),
    ],
)
def test_no_link_leads_a_command_to_write_over_what_it_reads(tercet, line, written, read, link):
    os.mkdir("d")
    link(os.path.abspath(read), written)
    tercet.fail(line, "would replace", read)


@pytest.mark.usefixtures("external")
def test_nor_does_the_same_name(tercet):
    tercet.fail("compile m.onnx -o m.data", "would replace the model's external data")
    tercet.fail("run m.onnx --input x=a.npy --output-dir o --trace ./m.onnx", "would replace")
    tercet.succeed(f"run {SUM} --output-dir .")
    tercet.fail("run sum.tct --input a=a.npy --input b=1.npy --output-dir .", "the input '1.npy'")
    shutil.copy("sum.mlir", "1-import.mlir")
    tercet.fail("compile 1-import.mlir -o o --dump .", "would replace the model")


WRITERS = [
    ("compile sum.mlir -o d/f", "d/f"),
    ("compile sum.mlir -o o --dump d", "d/1-import.mlir"),
    (f"run {SUM} --output-dir d", "d/1.npy"),
    (f"run {SUM} --output-dir o --trace d/f", "d/f"),
]


@pytest.mark.parametrize(("line", "written"), WRITERS)
def test_a_file_that_is_replaced_keeps_its_mode(tercet, line, written):
    os.mkdir("d")
    for umask, mode in (0o027, None), (0o022, 0o600), (0o077, 0o664):
        if mode:
            os.truncate(written, 0)
            os.chmod(written, mode)
        tercet.succeed(line, umask=umask)
        status = os.stat(written)
        assert status.st_size > 0 and stat.S_IMODE(status.st_mode) == (mode or 0o640)


@pytest.mark.parametrize(("line", "written"), WRITERS)
def test_only_a_regular_file_is_replaced(tercet, line, written):
    os.mkdir("d")
    os.mkfifo(written)
    tercet.fail(line, "not a regular file", timeout=60)
    assert Path(written).is_fifo()


@pytest.mark.parametrize(("line", "written"), WRITERS[1:3])
def test_a_link_in_a_folder_of_results_does_not_lead_out_of_it(tercet, line, written):
    os.mkdir("d")
    Path("mine").write_text("mine")
    os.symlink("../mine", written)
    tercet.succeed(line)
    assert Path("mine").read_text() == "mine" and not Path(written).is_symlink()


@pytest.mark.parametrize("line", ["compile {} -o o", "run {} --input x=a.npy --output-dir o"])
@pytest.mark.parametrize(
    ("location", "link", "target"),
    [("w", "w", "../model-secrets/key"), ("folder/key", "folder", "../model-secrets")],
)
def test_external_data_cannot_be_a_link_to_elsewhere(tercet, line, location, link, target):
    for folder in "model", "model-secrets":
        os.mkdir(folder)
    WEIGHT.tofile("model-secrets/key")
    os.symlink(target, f"model/{link}")
    write_model("model/m.onnx", location)
    tercet.fail(line.format("model/m.onnx"), "outside the model's folder")
    tercet.fail("check m.onnx --device reference", "outside the model's folder", cwd="model")


def test_nor_can_that_of_a_constant_in_a_branch(tercet):
    model = parse_onnx("""g (bool c) => (float[2, 3] y) {
      y = If(c) <then_branch = t () => (float[2, 3] a) { a = Constant<value = float {0}>() },
                 else_branch = e () => (float[2, 3] b) { b = Constant<value = float {0}>() }>
    }""")
    for branch in model.graph.node[0].attribute:
        branch.g.node[0].attribute[0].t.CopyFrom(refer("", "w"))
    os.mkdir("model")
    os.symlink("../a.npy", "model/w")
    Path("model/m.onnx").write_bytes(model.SerializeToString())
    tercet.fail("compile model/m.onnx -o o", "outside the model's folder")


def test_a_model_runs_from_a_hub_cache(tercet, summing):
    os.makedirs("cache/blobs")
    os.makedirs("cache/snapshots/revision/onnx")
    write_model("cache/blobs/1f", "model.onnx_data")
    WEIGHT.tofile("cache/blobs/2e")
    os.symlink("../../../blobs/1f", "cache/snapshots/revision/onnx/model.onnx")
    os.symlink("../../../blobs/2e", "cache/snapshots/revision/onnx/model.onnx_data")
    os.symlink("cache/snapshots/revision/onnx", "shortcut")
    for folder in "cache/snapshots/revision/onnx", "shortcut":
        tercet.succeed(f"run {folder}/model.onnx --input x=a.npy --output-dir out")
        np.testing.assert_array_equal(np.load("out/0.npy"), summing[0] + 5)
    tercet.fail("compile shortcut/model.onnx -o cache/blobs/2e", "would replace")


def test_a_percent_sign_in_a_folder_is_no_pattern(tercet, monkeypatch):
    """The product of weights is computed while compiling, in a program of its own."""
    model = parse_onnx("g (float[1, 300] x) => (y) { w = MatMul(a, a) y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(300, dtype="f"), "a"))
    Path("m.onnx").write_bytes(model.SerializeToString())
    (folder := Path("100%").absolute()).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    tercet.succeed("compile m.onnx -o 100%/m.tct --target cpu,hopper")
    assert os.listdir(folder) == ["m.tct"]
