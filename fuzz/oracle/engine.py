"""Runs the differential fuzzer and its reducer."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

# `kRecordBytes` times `kMaxRecords` of generator/Choices.h.
MAX_INPUT_BYTES = 768


@dataclass(frozen=True)
class Finding:
    kind: str
    detail: str
    culprit: str
    steps: list[str]
    ops: int

    def get_signature(self) -> str:
        """The same for findings that are probably one fault."""
        return f"{self.kind}, because of {self.culprit}, in {' and '.join(self.steps)}"


def confine(directory: Path) -> dict[str, str]:
    """A crash leaves temporary files behind, and random kernels would flush the user's cache."""
    cache = {"TERCET_KERNEL_CACHE": f"{directory}/cache", "TERCET_KERNEL_CACHE_MB": "16"}
    return os.environ | cache | {"TMPDIR": str(directory)}


@dataclass(frozen=True)
class Engine:
    fuzzer: Path
    reducer: Path

    def run(self, directory: Path, *arguments: str | Path) -> Path | None:
        """Gives the input on which it failed, if any. Logs go to the new `directory`."""
        directory.mkdir(parents=True)
        failing = directory / "failing"
        limits = [f"-max_len={MAX_INPUT_BYTES}", "-timeout=120", "-rss_limit_mb=6000"]
        # A slow input is no finding, and would be saved as one.
        limits.append("-report_slow_units=1000")
        with (directory / "output").open("wb") as output:
            status = subprocess.run(
                [self.fuzzer, *limits, f"-exact_artifact_path={failing}", *arguments],
                stdout=output,
                stderr=output,
                env=confine(directory) | {"TERCET_FUZZ_LOG": f"{directory}/log"},
            ).returncode
        if status != 0 and not failing.exists():
            raise RuntimeError((directory / "output").read_text(errors="replace")[-2000:])
        return failing if status != 0 else None

    def fails_on(self, file: Path) -> bool:
        result = subprocess.run([self.fuzzer, file], capture_output=True, env=confine(file.parent))
        return result.returncode != 0

    def reduce(self, failing: Path, case: Path) -> Finding:
        """Writes the conformance case `case`, with the input that it came from."""
        result = subprocess.run(
            [self.reducer, failing, case],
            capture_output=True,
            errors="replace",
            env=os.environ | {"TMPDIR": str(failing.parent)},
        )
        case.mkdir(parents=True, exist_ok=True)
        (case / "fuzzer-input").write_bytes(failing.read_bytes())
        if result.returncode == 0:
            return Finding(**json.loads(result.stdout))
        # A crash that does not repeat leaves nothing else. libFuzzer ends with the input, which
        # would crowd out the stack.
        output = (failing.parent / "output").read_text(errors="replace")
        (case / "fuzzer-output").write_text(output)
        report = output.rsplit("\nMS: ", 1)[0][-6000:]
        return Finding("cannot be reduced", result.stderr[-500:] + report, "unknown", [], 0)
