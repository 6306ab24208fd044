"""An installed prefix stands alone, wherever it is moved."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from conformance.cli.consumers import (
    EXAMPLES,
    ask_pkg_config,
    build_with_cmake,
    build_with_pkg_config,
    capture,
)

SDK = Path(sys.prefix)
VERSION = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
COMPILER = "libexec/tercet/tercet-compile"
BINARIES = ["bin/tercet", COMPILER, "lib/libtercet.so", "lib/libtercet_hopper_sim.so"]
C_LIBRARY = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}


def install(directory, *command):
    environment = os.environ | {"BUILD_WORKING_DIRECTORY": str(directory)}
    subprocess.run([*command, "first"], check=True, env=environment)
    return (directory / "first").rename(directory / "moved here")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("whole"), os.environ["INSTALL"])


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    # Only `bazel run` passes a program's `args`.
    command = os.environ["INSTALL_RUNTIME"], "--runtime-only"
    return install(tmp_path_factory.mktemp("runtime"), *command)


@pytest.fixture(scope="module")
def artifact(prefix, tmp_path_factory):
    path = tmp_path_factory.mktemp("artifact") / "attention.tct"
    capture(prefix / "bin/tercet", "compile", EXAMPLES / "attention.mlir", "-o", path)
    return path


def list_libraries(binary):
    listing = capture("/lib64/ld-linux-x86-64.so.2", "--list", binary)
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.*) \(", listing)}


def list_symbols(binary, *options):
    return capture(SDK / "bin/llvm-nm", "--dynamic", "--just-symbol-name", *options, binary).split()


@pytest.mark.parametrize("binary", BINARIES)
def test_only_the_c_library_comes_from_outside(prefix, binary):
    assert str(SDK) not in capture(SDK / "bin/llvm-readelf", "--dynamic", prefix / binary)
    libraries = list_libraries(prefix / binary)
    outside = {name for name, path in libraries.items() if not path.is_relative_to(prefix)}
    assert outside <= C_LIBRARY


def test_compiler_exports_nothing_of_llvm(prefix):
    """A Vulkan driver may load another version into its process."""
    symbols = list_symbols(prefix / COMPILER, "--defined-only")
    assert symbols and not [name for name in symbols if re.search("(?i)llvm|mlir|3lld", name)]


def test_library_exports_the_header_and_nothing_else(prefix):
    exported = list_symbols(prefix / "lib/libtercet.so", "--defined-only")
    declared = re.findall(r"\b(tercet\w+)\(", (prefix / "include/tercet/tercet.h").read_text())
    assert {symbol.partition("@")[0] for symbol in exported} == set(declared)


def test_runtime_needs_only_system_libraries(runtime):
    library = runtime / "lib/libtercet.so"
    missing = [name for name in list_symbols(library, "--demangle") if "absl::" in name]
    assert not missing, "define these in capi/abseil"
    assert set(list_libraries(library)) <= C_LIBRARY | {"libgcc_s.so.1"}
    assert sorted(os.listdir(runtime)) == ["include", "lib", "share"]
    assert sorted(p.name for p in runtime.rglob("*.so*")) == ["libtercet.so", "libtercet.so.1"]


def test_command_runs_through_a_link(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to(prefix / "bin/tercet")
    np.save("x.npy", np.ones((2, 64), np.float32))
    inputs = [f"--input={name}=x.npy" for name in "qkv"]
    capture("./link", "run", EXAMPLES / "attention.mlir", *inputs, "--output-dir=.")
    np.testing.assert_allclose(np.load("0.npy"), np.ones((2, 64)), rtol=1e-6)


def test_check_runs_beside_the_llvm_of_lavapipe(prefix):
    variables = {name: os.environ[name] for name in ("TERCET_VULKAN_LOADER", "VK_ADD_DRIVER_FILES")}
    command = prefix / "bin/tercet", "check", EXAMPLES / "attention.mlir", "--device=vulkan"
    assert "vulkan" in capture(*command, MESA_SHADER_CACHE_DISABLE="true", **variables)


def test_version(prefix):
    assert capture(prefix / "bin/tercet", "--version") == f"tercet {VERSION}\n"
    assert ask_pkg_config(prefix, "--modversion") == [VERSION]


def test_cmake_project_compiles_and_calls_a_model(prefix, tmp_path):
    program = build_with_cmake(prefix, tmp_path)
    assert capture(program, program.with_suffix(".tct")) == "2.5\n"


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_c_program_needs_only_the_runtime(runtime, artifact, tmp_path, build):
    assert capture(build(runtime, tmp_path), artifact) == "2.5\n"


def test_cmake_heeds_the_version_asked_for(runtime, tmp_path):
    number = re.match(r"\d+(\.\d+)*", VERSION)[0]
    answers = {
        "": 1,
        "0.0.1": 1,
        f"{number} EXACT": 1,
        f"0...{number}": 1,
        f"0...<{number}": 0,
        "0...0.0.1": 0,
        "999": 0,
    }
    lines = ["cmake_minimum_required(VERSION 3.19)", "project(Ask NONE)"]
    for request in answers:
        lines.append(f'find_package(Tercet {request} QUIET PATHS "{runtime}" NO_DEFAULT_PATH)')
        lines.append('message(STATUS "found: ${Tercet_FOUND}")')
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    output = capture("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    assert list(map(int, re.findall(r"found: (\d)", output))) == list(answers.values())


def read_notices(prefix):
    """Each package's licence text."""
    text = "".join(path.read_text("utf-8") for path in prefix.glob("share/doc/tercet/notices/*"))
    parts = re.split(r"(?m)^={100}\n(\S+) \S+\n={100}$", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_every_library_has_its_notice(prefix, runtime):
    owners = {}
    for path in SDK.glob("conda-meta/*.json"):
        package = json.loads(path.read_text("utf-8"))
        owners |= dict.fromkeys(package["files"], package["name"])
    beside = {owners[f"lib/{library.name}"] for library in (prefix / "lib/tercet").iterdir()}
    notices = read_notices(prefix)
    assert beside and beside <= set(notices)
    assert "LLVM Exceptions" in notices["mlir"] and "NVIDIA" in notices["nvidia-cuda-nvcc"]
    gcc = read_notices(runtime)["libstdcxx"]
    assert "GCC RUNTIME LIBRARY EXCEPTION" in gcc and "GNU GENERAL PUBLIC LICENSE" in gcc
