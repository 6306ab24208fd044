"""Installs Tercet into a prefix that can be moved and needs nothing from the SDK."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# This program runs on the SDK's interpreter.
SDK = Path(sys.prefix)

BINARIES = {
    "bin/tercet": "cli/installed/bin/tercet",
    "libexec/tercet/tercet-compile": "cli/installed/libexec/tercet/tercet-compile",
    "libexec/tercet/tercet-reference": "cli/installed/libexec/tercet/tercet-reference",
    "lib/libtercet.so.1": "capi/installed/libtercet.so",
    "lib/libtercet_hopper_sim.so": "backends/hopper/sim/installed/libtercet_hopper_sim.so",
}
PTXAS = {"libexec/tercet/ptxas": "external/nvidia/ptxas"}
OTHER_FILES = {
    "include/tercet/tercet.h": "include/tercet/tercet.h",
    "share/doc/tercet/LICENSE": "LICENSE",
}


def sdk_libraries(binaries: list[Path]) -> list[Path]:
    """The SDK's shared libraries that `binaries` load. The rest are the C library's."""
    found: list[Path] = []
    while binaries:
        command: list[str | Path] = [SDK / "bin/llvm-readobj", "--needed-libs", *binaries]
        needed = {
            SDK / "lib" / name for name in subprocess.check_output(command, text=True).split()
        }
        binaries = sorted(
            path
            for path in needed - set(found)
            if path.parent == SDK / "lib" and ".so" in path.name and path.is_file()
        )
        found += binaries
    return found


def list_files(binaries: dict[str, str]) -> dict[str, Path]:
    """Each file's source, by its place in the prefix."""
    files = {name: Path(source) for name, source in (binaries | OTHER_FILES).items()}
    for library in sdk_libraries([Path(source) for source in binaries.values()]):
        files[f"lib/tercet/{library.name}"] = library
    return files


def install(prefix: Path) -> None:
    files = list_files(BINARIES | PTXAS)

    # Everything is copied before anything is replaced, and replaced by renaming, so a
    # full disk leaves an earlier installation whole and running programs are safe.
    prefix.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix, prefix=".tercet-") as staging:
        for name, source in files.items():
            staged = Path(staging, name)
            staged.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, staged)
            staged.chmod(0o644 if name in OTHER_FILES else 0o755)
        Path(staging, "lib/libtercet.so").symlink_to("libtercet.so.1")
        for name in [*files, "lib/libtercet.so"]:
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(Path(staging, name), prefix / name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./bazelw run //:install --", description=__doc__)
    parser.add_argument("prefix", type=Path, help="gets bin/, include/, lib/, libexec/ and share/")
    prefix = os.environ.get("BUILD_WORKING_DIRECTORY", ".") / parser.parse_args().prefix
    try:
        install(prefix)
    except OSError as error:
        sys.exit(f"cannot install into {prefix}: {error}")
    print(f"Installed {prefix.resolve() / 'bin/tercet'}")


if __name__ == "__main__":
    main()
