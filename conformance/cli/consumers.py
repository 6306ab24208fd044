"""Builds examples/Attention.c against an installed Tercet, in the ways that docs/c-api.md shows."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

# CMake, make, pkgconf, auditwheel and Hatchling.
PACKAGING_TOOLS = Path(os.environ["CMAKE"]).resolve().parent
EXAMPLES = Path("examples").absolute()
# The SDK's directory of libraries stays off the search path, so that only what is installed counts.
CLANG = Path(sys.prefix, "bin/clang")
FLAGS = [
    "--no-default-config",
    f"--sysroot={sys.prefix}/x86_64-conda-linux-gnu/sysroot",
    *("-std=c99", "-pedantic", "-Wall", "-Werror"),
]


def capture(*command: str | Path, **variables: str) -> str:
    """The command's output, with no environment but `variables` and the packaging tools."""
    variables["PATH"] = str(PACKAGING_TOOLS)
    return subprocess.check_output(command, text=True, env=variables)


def build_with_cmake(prefix: Path, folder: Path) -> Path:
    """Gives the program. With a compiler in the prefix, attention.tct lies beside it."""
    source, build = folder / "source", folder / "build"
    source.mkdir()
    for name in "CMakeLists.txt", "Attention.c", "attention.mlir":
        shutil.copyfile(EXAMPLES / name, source / name)
    capture(
        *("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"),
        CC=str(CLANG),
        CFLAGS=shlex.join(FLAGS),
        LDFLAGS="-fuse-ld=lld",
    )
    capture("cmake", "--build", build)
    return build / "attention"


def ask_pkg_config(prefix: Path, *options: str) -> list[str]:
    path = str(prefix / "lib/pkgconfig")
    return shlex.split(capture("pkgconf", *options, "tercet", PKG_CONFIG_PATH=path))


def build_with_pkg_config(prefix: Path, folder: Path) -> Path:
    program = folder / "attention"
    flags = [*FLAGS, *ask_pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    capture(CLANG, "-fuse-ld=lld", EXAMPLES / "Attention.c", "-o", program, *flags)
    return program
