"""Small changes to C++ source: an operator, a bound or a dropped call."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

# clang-format puts spaces around a binary operator, and none around a template's brackets.
OPERATORS = {
    " + ": " - ",
    " - ": " + ",
    " * ": " + ",
    " / ": " % ",
    " % ": " / ",
    " << ": " >> ",
    " >> ": " << ",
    " & ": " | ",
    " | ": " & ",
    " && ": " || ",
    " || ": " && ",
    " == ": " != ",
    " != ": " == ",
    ".min(": ".max(",
    ".max(": ".min(",
    "both(": "either(",
    "either(": "both(",
}
BOUNDS = {" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", ".ceilDiv(": ".floorDiv("}
OFF_BY_ONE = re.compile(r" [+-] 1\b(?!\.)")
CALL = re.compile(r"\s+[\w.:<>\[\]-]+\(.*\);")
NOT_CODE = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|//.*|/\*.*?\*/')


@dataclass(frozen=True)
class Mutant:
    file: str
    number: int
    old: str
    new: str

    def apply(self, source: str) -> str:
        lines = source.split("\n")
        lines[self.number - 1] = self.new
        return "\n".join(lines)

    def get_name(self) -> str:
        """It stays the same when lines move."""
        text = f"{self.file} {self.old.strip()} {self.new.strip()}"
        return hashlib.sha256(text.encode()).hexdigest()[:8]

    def rank(self, seed: str) -> bytes:
        """A sample of the least ranks changes little when the source does."""
        return hashlib.sha256(f"{seed} {self.get_name()}".encode()).digest()


def list_changes(line: str, previous: str) -> Iterator[str]:
    code = NOT_CODE.sub(lambda match: "_" * len(match[0]), line)
    for old, new in (OPERATORS | BOUNDS).items():
        for match in re.finditer(re.escape(old), code):
            yield line[: match.start()] + new + line[match.end() :]
    for match in OFF_BY_ONE.finditer(code):
        yield line[: match.start()] + line[match.end() :]
    starts_statement = previous.endswith((";", "{", "}", ")", "else")) or "//" in previous
    if CALL.fullmatch(code) and code.count("(") == code.count(")") and starts_statement:
        yield line[: len(line) - len(line.lstrip())] + ";"


def list_mutants(file: str, source: str) -> Iterator[Mutant]:
    lines = source.split("\n")
    for number, (previous, line) in enumerate(zip(["", *lines], lines, strict=False), 1):
        for new in list_changes(line, previous or ";"):
            yield Mutant(file, number, line, new)
