"""The `tercet` command that the package carries. The compiler runs in a process of its own."""

import os
import re
import subprocess
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from tercet import _native
from tercet._native import Error


def get_prefix() -> Path:
    """The folder that has the package's bin/, include/ and lib/, for CMake and pkg-config."""
    return Path(_native.__file__).parent


PROGRAM = get_prefix() / "bin/tercet"


class Undecided(Error):
    """`check` saw nothing wrong, but did not compare all values. The table is its note."""

    __module__ = "tercet"


def make_environment() -> dict[str, str]:
    """Names this Python, and the ptxas of the `hopper` extra, unless the user chose others."""
    candidates = (Path(folder, "nvidia/cu13/bin/ptxas") for folder in sys.path)
    ptxas = next((path for path in candidates if path.is_file()), None)
    defaults = {"TERCET_PYTHON": sys.executable}
    if ptxas:
        defaults["TERCET_PTXAS"] = str(ptxas.absolute())
    return defaults | dict(os.environ)


def run(*arguments: str) -> str:
    """Gives the command's output. Its errors are raised and its warnings issued."""
    with subprocess.Popen(
        [PROGRAM, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="backslashreplace",
        env=make_environment(),
    ) as process:
        try:
            output, errors = process.communicate()
        except BaseException:
            # Killing it would leave its temporary files, with the model's weights, behind.
            process.terminate()
            process.wait()
            raise
    message = re.sub(r"(?m)^tercet: (error|warning): ", "", errors).strip()
    if process.returncode:
        kind = Undecided if process.returncode == 3 else Error
        error = kind(message or f"tercet ended with status {process.returncode}")
        if output:
            error.add_note(output)
        raise error
    if message:
        warnings.warn(message, stacklevel=3)
    return output


def join(names: str | Sequence[str]) -> str:
    return names if isinstance(names, str) else ",".join(names)


def devices() -> dict[str, str]:
    """The description of each device that a model can be loaded on, by its name."""
    return dict(re.findall(r"(?m)^(?!reference)([\w-]+:\d+) +(.*)", run("devices")))


def main() -> None:
    if sys.argv[1:2] in (["chat"], ["serve"]):
        from tercet.llm import _commands

        sys.exit(_commands.main(sys.argv[1], sys.argv[2:]))
    os.execve(PROGRAM, ["tercet", *sys.argv[1:]], make_environment())
