"""Writes compile_commands.json for clangd, and builds the headers that are generated."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any


def to_entry(action: dict[str, Any], root: Path) -> dict[str, Any]:
    arguments: list[str] = action["arguments"]
    # Only the very clang that wrote a precompiled header can read it.
    if "-include-pch" in arguments:
        at = arguments.index("-include-pch")
        del arguments[at : at + 2]
    # Another clang does not find the SDK from the compiler's path.
    sdk = Path(arguments[0]).parents[1]
    arguments += [
        f"--sysroot={sdk}/x86_64-conda-linux-gnu/sysroot",
        f"--gcc-toolchain={sdk}",
        f"-isystem{sdk}/include",
    ]
    source = arguments[arguments.index("-c") + 1]
    return {"directory": str(root), "file": source, "arguments": arguments}


def main() -> None:
    root = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])

    def bazel(*arguments: str) -> str:
        return subprocess.check_output([root / "bazelw", *arguments], cwd=root, text=True)

    bazel("build", *bazel("query", "kind(genrule, //...)").split())
    graph = json.loads(bazel("aquery", "--output=jsonproto", "mnemonic(CppCompile, //...)"))
    entries = {entry["file"]: entry for entry in (to_entry(a, root) for a in graph["actions"])}
    (root / "compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1))
    print(f"Wrote {len(entries)} commands to {root / 'compile_commands.json'}")


if __name__ == "__main__":
    main()
