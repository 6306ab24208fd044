"""Reads what ptxas makes of PTX."""

import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Assembly:
    # What ptxas said.
    log: str
    # For each entry that has one, the instructions of the shortest loop around its HGMMAs.
    main_loops: list[list[str]]


def find_main_loop(lines: list[str], counts: Callable[[str], bool] = bool) -> list[str]:
    """The shortest around all the HGMMAs that count."""
    labels: dict[str, int] = {}
    instructions: list[str] = []
    loops = []
    for line in lines:
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(instructions)
        elif instruction := re.match(r"\s+/\*[0-9a-f]+\*/\s+(.*?) *;", line):
            instructions.append(instruction[1])
            branch = re.search(r"BRA.*`\((.*)\)", instruction[1])
            # ptxas moves a barrier's spin to the end, and the jump back from there is no loop.
            ends_spin = len(instructions) > 2 and "TRYWAIT" in instructions[-3]
            if branch and branch[1] in labels and not (ends_spin and instruction[1][0] != "@"):
                loops.append(instructions[labels[branch[1]] :])

    def count(some: list[str]) -> int:
        return sum(map(counts, list_hgmmas(some)))

    return min((loop for loop in loops if count(loop) == count(instructions)), key=len)


def list_hgmmas(instructions: list[str]) -> list[str]:
    return [instruction for instruction in instructions if "HGMMA" in instruction]


def has_register_operand(hgmma: str) -> bool:
    return re.search(r"HGMMA\S* R\d+, R\d+, gdesc", hgmma) is not None


def disassemble(ptx: Path) -> tuple[str, str]:
    """Gives what ptxas said, and the SASS."""
    cubin = ptx.with_suffix(".cubin")
    command: list[str | Path] = [os.environ["PTXAS"], "-v", "-arch=sm_90a", ptx, "-o", cubin]
    log = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    return log, subprocess.check_output([os.environ["NVDISASM"], "-c", cubin], text=True)


def assemble(ptx: Path) -> Assembly:
    log, text = disassemble(ptx)
    entries = [entry for entry in text.split("\n.text.") if "HGMMA" in entry]
    return Assembly(log, [find_main_loop(entry.splitlines()) for entry in entries])
