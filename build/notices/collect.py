"""Joins the licence texts of installed packages. Usage: collect OUTPUT ENVIRONMENT/PACKAGE..."""

import importlib.metadata
import json
import sys
from pathlib import Path
from typing import NamedTuple

RULE = "=" * 100


class Package(NamedTuple):
    version: str
    licence_files: list[Path]


def find_conda_package(environment: Path, name: str) -> Package:
    (path,) = environment.glob(f"conda-meta/{name}-[0-9]*.json")
    record = json.loads(path.read_text("utf-8"))
    # Most texts are not linked into the environment, and stay where the package was unpacked.
    unpacked = Path(record["extracted_package_dir"], "info/licenses")
    files = sorted(file for file in unpacked.rglob("*") if file.is_file())
    files += [environment / file for file in record["files"] if file.startswith("share/licenses/")]
    if "GCC-exception" in record["license"]:
        # GCC's packages have only the exception. Binutils has the licence that it amends.
        binutils = find_conda_package(environment, "binutils_impl_linux-64")
        files += [file for file in binutils.licence_files if file.name == "COPYING3"]
    return Package(record["version"], files)


def find_wheel(environment: Path, name: str) -> Package:
    (wheel,) = importlib.metadata.distributions(name=name, path=[str(environment)])
    files = [environment / file for file in wheel.files or [] if file.parts[1:2] == ("licenses",)]
    return Package(wheel.version, files)


def write_notice(environment: Path, name: str) -> str:
    find = find_conda_package if (environment / "conda-meta").is_dir() else find_wheel
    package = find(environment, name)
    if not package.licence_files:
        sys.exit(f"{name} has no licence text; delete {environment} to have it installed again")
    texts = [file.read_text("utf-8", "replace") for file in package.licence_files]
    return "\n".join([RULE, f"{name} {package.version}", RULE, "", *texts, ""])


if __name__ == "__main__":
    output, *packages = map(Path, sys.argv[1:])
    notices = [write_notice(package.parent, package.name) for package in packages]
    output.write_text("".join(notices), "utf-8")
