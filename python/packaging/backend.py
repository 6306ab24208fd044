"""The build backend of pyproject.toml, with which pip has Bazel build the wheel."""

import subprocess
import tomllib
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    folder = Path(wheel_directory).absolute()
    # pip may be about to delete this tree, so no server is left running in it.
    subprocess.run(["./bazelw", "--batch", "run", "//python:wheel", "--", folder], check=True)
    return max(folder.glob("tercet-*.whl"), key=lambda path: path.stat().st_mtime).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = "tercet-" + tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
    archive = Path(sdist_directory, f"{stem}.tar.gz")
    subprocess.run(["git", "archive", f"--prefix={stem}/", "-o", archive, "HEAD"], check=True)
    return archive.name
