"""Writes compile_commands.json for clangd, and builds the headers that are generated."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any


def to_entry(
    action: dict[str, Any], root: Path, precompiled: dict[str, list[str]]
) -> dict[str, Any]:
    arguments: list[str] = action["arguments"]
    # Only the very clang that wrote a precompiled header can read it.
    if "-include-pch" in arguments:
        at = arguments.index("-include-pch")
        arguments[at : at + 2] = precompiled[Path(arguments[at + 1]).name]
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

    def list_actions(kind: str) -> list[dict[str, Any]]:
        graph = json.loads(bazel("aquery", "--output=jsonproto", f"mnemonic({kind}, //...)"))
        return graph["actions"]

    bazel("build", *bazel("query", "kind(genrule, //...)").split())
    precompiled = {
        Path(action["arguments"][-1]).name: [
            argument for argument in action["arguments"] if argument.startswith("-include")
        ]
        for action in list_actions("CppPch")
    }
    commands = (to_entry(action, root, precompiled) for action in list_actions("CppCompile"))
    entries = {entry["file"]: entry for entry in commands}
    (root / "compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1))
    print(f"Wrote {len(entries)} commands to {root / 'compile_commands.json'}")


if __name__ == "__main__":
    main()
