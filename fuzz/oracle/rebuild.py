"""Builds a program with one source file changed, and leaves the checkout as it is.

Bazel's own commands compile what depends on that file, and link it with the other objects.
"""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

# What a program finds by its path from the program's own.
COMPANIONS = ("fuzz/ptxas", "backends/hopper/sim/libtercet_hopper_sim.so")


class DoesNotCompile(Exception):
    pass


def get_workspace() -> Path:
    return Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])


def bazel(*arguments: str) -> str:
    root = get_workspace()
    result = subprocess.run([root / "bazelw", *arguments], cwd=root, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(result.stderr[-3000:])
    return result.stdout


def get_output(command: list[str]) -> str:
    return command[command.index("-o") + 1]


@functools.cache
def list_includes(file: str) -> list[str]:
    """Those that are ours. They are all written as paths from the root."""
    path = get_workspace() / file
    return re.findall(r'^#include "(.*)"', path.read_text(), re.M) if path.is_file() else []


def reads(command: list[str], file: str) -> bool:
    """Whether a compiler's command reads `file`, directly or not."""
    found = [command[command.index("-c") + 1]]
    for each in found:
        found += [name for name in list_includes(each) if name not in found]
    return file in found


class Build:
    """Of some programs, named like `fuzz/reduce`, with the compiler's coverage counters."""

    def __init__(self, *programs: str) -> None:
        labels = ["//" + ":".join(program.rsplit("/", 1)) for program in programs]
        print("building with --config=coverage", flush=True)
        bazel("build", "--config=coverage", "//fuzz:differential", *labels)
        self.root = Path(bazel("info", "--config=coverage", "execution_root").strip())
        self.bin = Path(bazel("info", "--config=coverage", "bazel-bin").strip())
        query = f'mnemonic("CppCompile|CppLink", deps(set({" ".join(labels)})))'
        graph = bazel("aquery", "--config=coverage", "--output=jsonproto", query)
        commands = [action["arguments"] for action in json.loads(graph)["actions"]]
        self.commands = {get_output(command): command for command in commands if "-o" in command}
        self.links = {
            program: self.commands[str((self.bin / program).relative_to(self.root))]
            for program in programs
        }

    def _run(self, command: list[str]) -> None:
        result = subprocess.run(command, cwd=self.root, capture_output=True, errors="replace")
        if result.returncode != 0:
            raise DoesNotCompile(result.stderr[-3000:])

    def change(self, file: str, text: str, place: Path) -> None:
        """Puts the programs under `place`, as they are if `file` holds `text`."""
        changed = place / "source" / file
        changed.parent.mkdir(parents=True)
        changed.write_text(text)
        linked = {word for link in self.links.values() for word in link if word.endswith(".o")}
        swaps = {file: str(changed)}
        for output in sorted(linked):
            if output in self.commands and reads(self.commands[output], file):
                swaps[output] = str(place / f"{len(swaps)}.o")
                swaps[output.removesuffix(".o") + ".d"] = os.devnull
                compiler, *flags = (swaps.get(word, word) for word in self.commands[output])
                self._run([compiler, f"-iquote{place}/source", *flags, "-w"])
        if len(swaps) == 1:
            raise RuntimeError(f"no program is built from {file}")
        for name in (*COMPANIONS, *self.links):
            (place / name).parent.mkdir(parents=True, exist_ok=True)
        for name in COMPANIONS:
            shutil.copy(self.bin / name, place / name)
        for program, link in self.links.items():
            swaps[get_output(link)] = str(place / program)
            self._run([swaps.get(word, word) for word in link])
