"""The compiler's lines, and which of them an input of the fuzzer reaches."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.oracle.engine import Engine

# The front ends have fuzzers of their own.
FOLDERS = ("compiler", *(f"backends/{name}/codegen" for name in ("cpu", "hopper", "vulkan")))
SOURCE = re.compile(rf"(?:/tercet|/cwd)/(?:\./)?(?!compiler/frontend)((?:{'|'.join(FOLDERS)})/.*)")

ERROR_REPORT = re.compile(
    r"\b(emit(Op)?Error|refuse|createStringError|report_fatal_error|llvm_unreachable"
    r"|signalPassFailure|InvalidArgumentError)\(|\breturn (failure\(\)|error);"
)

Line = tuple[str, int]


@dataclass
class Reach:
    """Whether each line, and each way of each branch, was taken."""

    lines: dict[Line, bool] = field(default_factory=dict)
    branches: dict[tuple[Line, str], bool] = field(default_factory=dict)

    @classmethod
    def parse(cls, lcov: str) -> "Reach":
        """A header comes once for each path that it was included by."""
        reach, file = cls(), None
        for record in lcov.splitlines():
            kind, _, rest = record.partition(":")
            if kind == "SF":
                file = match[1] if (match := SOURCE.search(rest)) else None
            elif file and kind in ("DA", "BRDA"):
                number, *way, count = rest.split(",")
                line, taken = (file, int(number)), count not in ("0", "-")
                if kind == "DA":
                    reach.lines[line] = taken or reach.lines.get(line, False)
                else:
                    branch = line, ",".join(way)
                    reach.branches[branch] = taken or reach.branches.get(branch, False)
        return reach

    def drop_error_reports(self, root: Path) -> None:
        """The generator's programs are valid, and so never reach them."""
        reports = {
            (file, number)
            for file in {file for file, _ in self.lines}
            for number in find_error_reports((root / file).read_text())
        }
        self.lines = {line: taken for line, taken in self.lines.items() if line not in reports}
        self.branches = {b: taken for b, taken in self.branches.items() if b[0] not in reports}


def find_error_reports(source: str) -> set[int]:
    """The numbers of the lines from each report to the end of its statement."""
    numbers, is_inside = set(), False
    for number, text in enumerate(source.splitlines(), 1):
        is_inside = is_inside or bool(ERROR_REPORT.search(text))
        if is_inside:
            numbers.add(number)
            is_inside = not text.endswith((";", "{"))
    return numbers


def record_profiles(engine: Engine, inputs: list[Path], folder: Path) -> list[Path]:
    """Runs each input by itself, with empty caches, and gives its counters."""

    def record(file: Path) -> Path:
        profile = folder / f"{file.name}.profraw"
        if engine.fails_on(file, profile=profile):
            sys.exit(f"{file} fails; run //fuzz:campaign to reduce it")
        return profile

    print(f"running {len(inputs)} inputs", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(record, inputs))


def read_profiles(fuzzer: Path, profiles: Iterable[Path]) -> Reach:
    tools = Path(os.environ["TERCET_SDK"], "bin")
    with tempfile.TemporaryDirectory() as work:
        merged = f"{work}/merged"
        subprocess.run([tools / "llvm-profdata", "merge", *profiles, "-o", merged], check=True)
        flags = ["--format=lcov", "--skip-functions", "--ignore-filename-regex=bazel-out|/include/"]
        command = [f"{tools}/llvm-cov", "export", str(fuzzer), f"--instr-profile={merged}", *flags]
        lcov = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return Reach.parse(lcov)
