"""The files of an installed Tercet, which a prefix, the wheel and the GPU bundle choose from."""

import shutil
import subprocess
import sys
from pathlib import Path

# This program runs on the SDK's interpreter.
SDK = Path(sys.prefix)

# Each maps a file's place in the prefix to its source among the runfiles.
RUNTIME = {
    "include/tercet/tercet.h": "include/tercet/tercet.h",
    "lib/cmake/Tercet/TercetConfig.cmake": "capi/package/TercetConfig.cmake",
    "lib/cmake/Tercet/TercetConfigVersion.cmake": "capi/package/TercetConfigVersion.cmake",
    "lib/libtercet.so.1": "capi/installed/libtercet.so",
    "lib/pkgconfig/tercet.pc": "capi/package/tercet.pc",
    "share/doc/tercet/LICENSE": "LICENSE",
    "share/doc/tercet/notices/runtime.txt": "build/notices/runtime.txt",
}
TOOLS = {
    "bin/tercet": "cli/installed/bin/tercet",
    "lib/libtercet_hopper_sim.so": "backends/hopper/sim/installed/libtercet_hopper_sim.so",
    "libexec/tercet/tercet-compile": "cli/installed/libexec/tercet/tercet-compile",
    "share/doc/tercet/notices/compiler.txt": "build/notices/compiler.txt",
    "share/doc/tercet/notices/utf8_range.txt": "build/notices/utf8_range.txt",
}
PTXAS = {
    "libexec/tercet/ptxas": "external/nvidia/ptxas",
    "share/doc/tercet/notices/ptxas.txt": "build/notices/ptxas.txt",
}


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def list_sdk_libraries(binaries: list[Path]) -> list[Path]:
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


def copy_files(folder: Path, files: dict[str, str]) -> None:
    for name, source in files.items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        copy.chmod(0o755 if is_binary(copy) else 0o644)


def add_sdk_libraries(folder: Path) -> None:
    """Puts those that the binaries under `folder` load into its lib/tercet, stripped."""
    binaries = [path for path in folder.rglob("*") if path.is_file() and is_binary(path)]
    private = folder / "lib/tercet"
    private.mkdir(parents=True)
    for library in list_sdk_libraries(binaries):
        subprocess.run([SDK / "bin/llvm-strip", library, "-o", private / library.name], check=True)
        (private / library.name).chmod(0o755)
