"""Installs Tercet into a prefix that can be moved and needs nothing from the SDK."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build.prefix import PTXAS, RUNTIME, TOOLS, add_sdk_libraries, copy_files


def install(prefix: Path, is_runtime_only: bool) -> None:
    # Everything is copied before anything is replaced, and replaced by renaming, so a
    # full disk leaves an earlier installation whole and running programs are safe.
    prefix.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix, prefix=".tercet-") as folder:
        staging = Path(folder)
        copy_files(staging, RUNTIME)
        if not is_runtime_only:
            copy_files(staging, TOOLS | PTXAS)
            add_sdk_libraries(staging)
        (staging / "lib/libtercet.so").symlink_to("libtercet.so.1")
        for staged in [path for path in staging.rglob("*") if path.is_file()]:
            installed = prefix / staged.relative_to(staging)
            installed.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staged, installed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./bazelw run //:install --", description=__doc__)
    parser.add_argument("prefix", type=Path, help="the folder that gets include/, lib/ and so on")
    # //:install_runtime passes it.
    parser.add_argument("--runtime-only", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    prefix = os.environ.get("BUILD_WORKING_DIRECTORY", ".") / arguments.prefix
    try:
        install(prefix, arguments.runtime_only)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot install into {prefix}: {error}")
    main_file = "lib/libtercet.so" if arguments.runtime_only else "bin/tercet"
    print(f"Installed {prefix.resolve() / main_file}")


if __name__ == "__main__":
    main()
