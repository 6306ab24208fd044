"""Runs the examples of the docs in a virtual environment, and with nothing else."""

import re
import subprocess
from pathlib import Path

# A language and its code.
Block = tuple[str, str]


def list_blocks(page: str, languages: str) -> list[Block]:
    """Leaves out those that need the checkout."""
    blocks = re.findall(rf"(?ms)^```({languages})\n(.*?)^```", Path(page).read_text())
    return [block for block in blocks if "./bazelw" not in block[1]]


def run_blocks(environment: Path, directory: Path, blocks: list[Block], **variables: str) -> str:
    assert blocks
    variables |= {"PATH": str(environment / "bin"), "HOME": str(directory)}
    shells = {"python": ["python", "-c"], "sh": ["/bin/sh", "-ec"]}
    return "".join(
        subprocess.check_output([*shells[language], code], text=True, cwd=directory, env=variables)
        for language, code in blocks
    )
