"""An installed prefix stands alone, wherever it is moved."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SDK = Path(sys.prefix)
EXAMPLES = Path("examples").absolute()
BINARIES = [
    "bin/tercet",
    "libexec/tercet/tercet-compile",
    "libexec/tercet/tercet-reference",
    "lib/libtercet.so",
    "lib/libtercet_hopper_sim.so",
]


def capture(*command, **options):
    return subprocess.check_output(command, text=True, **{"env": {}} | options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("install")
    environment = os.environ | {"BUILD_WORKING_DIRECTORY": str(directory)}
    capture(os.environ["INSTALL"], "first", env=environment)
    return (directory / "first").rename(directory / "moved here")


def list_libraries(binary):
    listing = capture("/lib64/ld-linux-x86-64.so.2", "--list", binary)
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.*) \(", listing)}


@pytest.mark.parametrize("binary", BINARIES)
def test_only_the_c_library_comes_from_outside(prefix, binary):
    assert str(SDK) not in capture(SDK / "bin/llvm-readelf", "--dynamic", prefix / binary)
    libraries = list_libraries(prefix / binary)
    outside = {name for name, path in libraries.items() if not path.is_relative_to(prefix)}
    assert outside <= {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}
    assert any("LLVM" in name for name in libraries) == binary.startswith("libexec")


def test_library_exports_the_header_and_nothing_else(prefix):
    command = SDK / "bin/llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name"
    exported = set(capture(*command, prefix / "lib/libtercet.so").split())
    declared = re.findall(r"\b(tercet\w+)\(", (prefix / "include/tercet/tercet.h").read_text())
    assert {symbol.partition("@")[0] for symbol in exported} == set(declared)


def test_command_runs_through_a_link(prefix, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin/tercet")
    np.save(tmp_path / "x.npy", np.ones((2, 64), np.float32))
    inputs = [f"--input={name}=x.npy" for name in "qkv"]
    capture("./link", "run", EXAMPLES / "attention.mlir", *inputs, "--output-dir=.", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), np.ones((2, 64)), rtol=1e-6)


def test_c_program(prefix, tmp_path):
    capture(prefix / "bin/tercet", "compile", EXAMPLES / "attention.mlir", "-o", tmp_path / "a.tct")
    capture(
        *(SDK / "bin/clang", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fuse-ld=lld"),
        *(f"-I{prefix}/include", EXAMPLES / "Attention.c", "-o", tmp_path / "attention"),
        *(f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltercet"),
    )
    assert capture(tmp_path / "attention", tmp_path / "a.tct") == "2.5\n"
