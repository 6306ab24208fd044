"""The wheel, installed outside the tree with no network, beside the SDK's NumPy and ONNX."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from conformance.python.pages import list_blocks, run_blocks


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("an environment")
    subprocess.run([os.environ["WHEEL"], folder], check=True)
    venv = [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder]
    subprocess.run(venv, check=True, env={})
    install = [folder / "bin/python", "-m", "pip", "install", "--no-index", "--no-deps"]
    subprocess.run([*install, *folder.glob("*.whl")], check=True, env={})
    return folder


def test_examples_of_the_docs_run(environment, tmp_path):
    readme = run_blocks(environment, tmp_path, list_blocks("README.md", "python"))
    assert readme.startswith("(1, 8)\n(500, 8)\ndevice") and "hopper-sim" in readme
    assert run_blocks(environment, tmp_path, list_blocks("docs/python.md", "python")) == "30.0\n"
    assert "f32[batch, 64]" in run_blocks(
        environment, tmp_path, [("sh", "tercet inspect layer.tct")]
    )


def test_wheel_is_whole_and_typed(environment):
    (wheel,) = environment.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"tercet/py.typed", "tercet/_native.pyi", "tercet/_native.abi3.so"} <= set(names)
    assert not any("ptxas" in name for name in names)


def test_loads_beside_the_cpp_library_of_its_tag(environment):
    """Another package may have loaded the system's first."""
    (package,) = environment.glob("lib/*/site-packages/tercet")
    patterns = "*.so", "lib/*.so*", "lib/tercet/libabsl*"
    libraries = [path for pattern in patterns for path in package.glob(pattern)]
    versions = subprocess.check_output([Path(sys.prefix, "bin/llvm-readelf"), "-V", *libraries])
    assert max(map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", versions))) == 30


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
