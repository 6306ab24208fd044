"""The build backend of pyproject.toml. Bazel builds wheels, and Hatchling the sdist."""

import subprocess
from pathlib import Path


def _run_bazel(wheel_directory: str, *flags: str) -> str:
    folder = Path(wheel_directory).absolute()
    # pip may be about to delete this tree, so no server is left running in it.
    command = ["./bazelw", "--batch", "run", "//python:wheel", "--", str(folder), *flags]
    subprocess.run(command, check=True)
    return max(folder.glob("tercet-*.whl"), key=lambda path: path.stat().st_mtime).name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return _run_bazel(wheel_directory)


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return _run_bazel(wheel_directory, f"--editable={Path.cwd()}")


def get_requires_for_build_sdist(config_settings: object = None) -> list[str]:
    return ["hatchling>=1.27"]


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """It holds every file that .gitignore does not name."""
    import hatchling.build

    return hatchling.build.build_sdist(sdist_directory)
