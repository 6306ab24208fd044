"""The wheel, installed outside the tree with no network, beside the SDK's NumPy and ONNX."""

import email
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.metadata import Metadata

from conformance.cli.consumers import build_with_pkg_config, capture
from conformance.python.packages import build_sdist, expect_examples_to_run, find_prefix
from conformance.python.pages import list_blocks, run_blocks

VERSION = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]


def install(folder, *flags):
    """Makes `folder` a virtual environment with the wheel, which it also keeps."""
    subprocess.run([os.environ["WHEEL"], folder, *flags], check=True)
    venv = [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder]
    subprocess.run(venv, check=True, env={})
    pip = [folder / "bin/python", "-m", "pip", "install", "--no-index", "--no-deps"]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True, env={})
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return install(tmp_path_factory.mktemp("an environment"))


@pytest.fixture(scope="module")
def wheel(environment):
    (path,) = environment.glob("*.whl")
    return path


@pytest.fixture
def checkout(tmp_path):
    """Enough of one for what builds nothing."""
    root = tmp_path / "a checkout"
    sources = Path("python/tercet").rglob("*.py")
    for name in "LICENSE", "README.md", "pyproject.toml", "python/packaging/backend.py", *sources:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(name, root / name)
    return root


def test_examples_of_the_docs_run(environment, tmp_path):
    expect_examples_to_run(environment, tmp_path)
    assert run_blocks(environment, tmp_path, list_blocks("docs/python.md", "python")) == "30.0\n"
    assert "f32[batch, 64]" in run_blocks(
        environment, tmp_path, [("sh", "tercet inspect layer.tct")]
    )


def test_pkg_config_finds_the_runtime(environment, tmp_path):
    artifact = tmp_path / "attention.tct"
    capture(
        find_prefix(environment) / "bin/tercet",
        "compile",
        "examples/attention.mlir",
        "-o",
        artifact,
    )
    program = build_with_pkg_config(find_prefix(environment), tmp_path)
    assert capture(program, artifact) == "2.5\n"


def test_one_version(environment, wheel, tmp_path):
    blocks = [("python", "import tercet; print(tercet.__version__)"), ("sh", "tercet --version")]
    assert run_blocks(environment, tmp_path, blocks) == f"{VERSION}\ntercet {VERSION}\n"
    assert wheel.name.startswith(f"tercet-{VERSION}-")


def test_wheel_is_whole_typed_and_small(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"tercet/py.typed", "tercet/_native.pyi", "tercet/_native.abi3.so"} <= set(names)
    notices = {Path(name).stem for name in names if "share/doc/tercet/notices/" in name}
    assert notices == {"compiler", "python", "runtime", "utf8_range"}
    assert not any("ptxas" in name for name in names)
    assert wheel.stat().st_size < 55_000_000


def test_torch_finds_the_backend(environment, tmp_path):
    code = (
        "from importlib.metadata import entry_points\n"
        "print(entry_points(group='torch_dynamo_backends')['tercet'].value)"
    )
    found = run_blocks(environment, tmp_path, [("python", code)])
    assert found == "tercet._torch.backend:compile_graph\n"


def test_auditwheel_agrees_with_the_tag(wheel):
    report = " ".join(capture("auditwheel", "show", wheel).split())
    tag = re.search(r'consistent with the following platform tag: "(\w+)"', report)[1]
    assert wheel.name.endswith(f"-{tag}.whl"), report


def test_sdist_has_the_metadata_of_the_wheel(wheel, checkout, tmp_path):
    sdist = build_sdist(checkout, tmp_path)
    assert sdist.name == f"tercet-{VERSION}.tar.gz"
    with tarfile.open(sdist) as archive:
        assert f"tercet-{VERSION}/python/packaging/backend.py" in archive.getnames()
        promised = archive.extractfile(f"tercet-{VERSION}/PKG-INFO").read()
    built = zipfile.ZipFile(wheel).read(f"tercet-{VERSION}.dist-info/METADATA")
    fields = set(email.message_from_bytes(promised)) - {"Metadata-Version"}
    assert fields == set(email.message_from_bytes(built)) - {"Metadata-Version"}
    first, second = Metadata.from_email(promised), Metadata.from_email(built)
    for field in "version", "requires_dist", "requires_python", "license_files", "description":
        assert getattr(first, field) == getattr(second, field)


def test_editable_wheel_follows_the_checkout(checkout, tmp_path):
    editable = install(tmp_path / "editable", f"--editable={checkout}")
    with (checkout / "python/tercet/__init__.py").open("a") as source:
        source.write("edited = True\n")
    script = "import tercet; print(tercet.edited, 'cpu:0' in tercet.devices())"
    blocks = [("python", script), ("sh", "tercet --version")]
    assert run_blocks(editable, tmp_path, blocks) == f"True True\ntercet {VERSION}\n"


def test_extra_ptxas_is_found(environment, tmp_path):
    """Only with it are there cubins, and neither way is there a warning."""
    script = "import tercet; tercet.compile('program.mlir', 'hopper', flags=['--dump=dump'])"
    Path(tmp_path, "program.mlir").write_text(Path("examples/attention.mlir").read_text())
    run_blocks(environment, tmp_path, [("python", script)], PYTHONWARNINGS="error")
    assert list(tmp_path.glob("dump/*.ptx")) and not list(tmp_path.glob("dump/*.cubin"))
    ptxas = environment / "lib/python3.11/site-packages/nvidia/cu13/bin/ptxas"
    ptxas.parent.mkdir(parents=True)
    ptxas.symlink_to(os.environ["PTXAS"])
    run_blocks(environment, tmp_path, [("python", script)], PYTHONWARNINGS="error")
    assert list(tmp_path.glob("dump/*.cubin"))
