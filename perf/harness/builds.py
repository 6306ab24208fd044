"""Tercet as the working tree has it, and as an earlier commit had it."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Build:
    tool: Path
    library: Path


def build_base(commit: str, directory: Path) -> Build:
    """Bazel's disk cache holds most of it, if the working tree is near."""
    workspace = os.environ["BUILD_WORKSPACE_DIRECTORY"]
    archive, tree = directory / "base.tar", directory / "tree"
    subprocess.run(["git", "archive", "-o", archive, commit], cwd=workspace, check=True)
    shutil.unpack_archive(archive, tree, filter="data")
    try:
        command: list[str | Path] = [tree / "bazelw", "run", "//:install", "--", directory]
        subprocess.run(command, cwd=tree, check=True)
    finally:
        subprocess.run([tree / "bazelw", "clean", "--expunge"], cwd=tree, check=True)
    return Build(directory / "bin/tercet", directory / "lib/libtercet.so")


def get_own_build() -> Build:
    return Build(Path(os.environ["TERCET"]), Path(os.environ["TERCET_LIBRARY"]))
