"""Writes the wheel: the package, with an installed prefix inside it."""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from build.prefix import RUNTIME, TOOLS, add_sdk_libraries, copy_files

# Abseil's libraries share the process's libstdc++, and need that of GCC 12.
TAG = "cp311-abi3-manylinux_2_35_x86_64"
# Python 3.11 takes the first, and later ones the second.
EXTENSIONS = ["_native.cpython-311-x86_64-linux-gnu.so", "_native.abi3.so"]
NOTICES = {"share/doc/tercet/notices/python.txt": "build/notices/python.txt"}


def write_metadata(project: dict[str, Any]) -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        *(f"License-File: {name}" for name in project["license-files"]),
        f"Requires-Python: {project['requires-python']}",
        "Description-Content-Type: text/markdown",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {each}; extra == "{extra}"' for each in requirements]
    return "\n".join([*lines, "", Path(project["readme"]).read_text("utf-8")])


def add_dist_info(root: Path) -> None:
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    folder = root / f"{project['name']}-{project['version']}.dist-info"
    copy_files(folder / "licenses", {name: name for name in project["license-files"]})
    points = []
    for group, entries in (
        {"console_scripts": project["scripts"]} | project["entry-points"]
    ).items():
        points += [f"[{group}]\n", *(f"{name} = {entry}\n" for name, entry in entries.items())]
    texts = {
        "METADATA": write_metadata(project),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: tercet\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": "".join(points),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")


def add_built_files(package: Path) -> None:
    extensions = {name: f"python/installed/tercet/{name}" for name in EXTENSIONS}
    copy_files(package, RUNTIME | TOOLS | NOTICES | extensions)
    add_sdk_libraries(package)
    # A wheel can hold no symbolic link, so a linker script gives -ltercet its library.
    (package / "lib/libtercet.so").write_text("INPUT(libtercet.so.1)\n")


def add_sources(package: Path) -> None:
    root = Path("python/tercet")
    sources = (path for path in root.rglob("*") if path.suffix in (".py", ".pyi", ".typed"))
    copy_files(package, {str(path.relative_to(root)): str(path) for path in sources})


def write_wheel(folder: Path, checkout: Path | None) -> Path:
    """With a `checkout` the wheel is editable: it points to the Python sources there."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        root = Path(staging, "root")
        add_dist_info(root)
        add_built_files(root / "tercet")
        if checkout:
            (root / "tercet.pth").write_text(f"{checkout / 'python'}\n")
        else:
            add_sources(root / "tercet")
        subprocess.run(
            [sys.executable, "-I", "-m", "wheel", "pack", root, "--dest-dir", staging],
            check=True,
            stdout=subprocess.DEVNULL,
            # With a fixed date, the same files give the same wheel.
            env={"SOURCE_DATE_EPOCH": "0"} | dict(os.environ),
        )
        (wheel,) = Path(staging).glob("*.whl")
        return wheel.replace(folder / wheel.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./bazelw run //python:wheel --", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default="dist")
    parser.add_argument("--editable", type=Path, metavar="CHECKOUT", help="for `pip install -e`")
    arguments = parser.parse_args()
    here = Path(os.environ.get("BUILD_WORKING_DIRECTORY", ".")).absolute()
    print(write_wheel(here / arguments.folder, arguments.editable and here / arguments.editable))
