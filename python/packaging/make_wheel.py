"""Writes the wheel: the package, with an installed prefix inside it."""

import argparse
import base64
import hashlib
import os
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from build.install import BINARIES, OTHER_FILES, list_files

# Abseil's libraries share the process's libstdc++, and need that of GCC 12.
TAG = "cp311-abi3-manylinux_2_35_x86_64"
# Python 3.11 takes the first, and later ones the second.
EXTENSIONS = ["_native.cpython-311-x86_64-linux-gnu.so", "_native.abi3.so"]


def write_metadata(project: dict[str, Any]) -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        "Description-Content-Type: text/markdown",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {each}; extra == "{extra}"' for each in requirements]
    return "\n".join([*lines, "", Path(project["readme"]).read_text("utf-8")])


def write_wheel(folder: Path) -> Path:
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    stem = f"{project['name']}-{project['version']}"
    native = list_files(BINARIES | {name: f"python/installed/tercet/{name}" for name in EXTENSIONS})
    sources = {p.name: p for p in Path("python/tercet").iterdir() if ".py" in p.name}
    sources["py.typed"] = Path("python/tercet/py.typed")
    scripts = "".join(f"{name} = {entry}\n" for name, entry in project["scripts"].items())
    notes = {
        "METADATA": write_metadata(project),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: tercet\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": f"[console_scripts]\n{scripts}",
    }

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        wheel, record = Path(staging, f"{stem}-{TAG}.whl"), []
        with zipfile.ZipFile(wheel, "w") as archive:

            def add(name: str, data: bytes, mode: int = 0o644) -> None:
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (0o100000 | mode) << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
                digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
                record.append(f"{name},sha256={digest.decode()},{len(data)}\n")

            for name, source in sorted((sources | native).items()):
                is_code = name in native and name not in OTHER_FILES
                add(f"tercet/{name}", source.read_bytes(), 0o755 if is_code else 0o644)
            for name, text in notes.items():
                add(f"{stem}.dist-info/{name}", text.encode())
            own = f"{stem}.dist-info/RECORD"
            add(own, "".join([*record, f"{own},,\n"]).encode())
        return wheel.replace(folder / wheel.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./bazelw run //python:wheel --", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default="dist")
    print(write_wheel(os.environ.get("BUILD_WORKING_DIRECTORY", ".") / parser.parse_args().folder))
