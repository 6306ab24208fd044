"""Runs the differential fuzzer and its reducer."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

# `kRecordBytes` times `kMaxRecords` of generator/Choices.h.
MAX_INPUT_BYTES = 1152
# A slow input is no finding, and would be saved as one.
LIMITS = [
    f"-max_len={MAX_INPUT_BYTES}",
    "-timeout=120",
    "-rss_limit_mb=6000",
    "-report_slow_units=1000",
]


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


def list_inputs(corpus: Path) -> list[Path]:
    return sorted(filter(Path.is_file, corpus.absolute().iterdir()))


@dataclass(frozen=True)
class Engine:
    fuzzer: Path
    reducer: Path
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, root: Path, **variables: str) -> "Engine":
        return cls(root / "fuzz/differential", root / "fuzz/reduce", variables)

    def confine(self, directory: Path) -> dict[str, str]:
        """A crash leaves files behind, and random kernels would flush the user's caches."""
        own = {
            "TMPDIR": str(directory),
            "TERCET_KERNEL_CACHE": f"{directory}/kernels",
            "TERCET_KERNEL_CACHE_MB": "64",
            "MESA_SHADER_CACHE_DIR": f"{directory}/shaders",
            "LLVM_PROFILE_FILE": os.devnull,
        }
        # Lavapipe's optimiser is not under test, and takes far longer than its code runs.
        defaults = {"GALLIVM_PERF": "nopt", "TERCET_VULKAN_VALIDATE": "1"}
        return defaults | dict(os.environ) | self.variables | own

    def launch(self, *arguments: str | Path) -> list[str | Path]:
        """The fuzzer's command, under the locked MPICH if any device has a rank."""
        ranks = re.findall(r"@(\d+)", (os.environ | self.variables).get("TERCET_TEST_DEVICES", ""))
        if not ranks:
            return [self.fuzzer, *LIMITS, *arguments]
        installer = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "build/environment")
        mpi = Path(subprocess.check_output([installer, "mpi"], text=True).strip())
        job = "-localhost", "127.0.0.1", "-n", str(max(map(int, ranks)) + 1)
        settings = "-env", "TERCET_MPI", mpi / "lib/libmpi.so.12", "-env", "UCX_TLS", "self,sm"
        return [mpi / "bin/mpiexec", *job, *settings, self.fuzzer, *LIMITS, *arguments]

    def run(self, directory: Path, *arguments: str | Path) -> Path | None:
        """Gives the input on which it failed, if any. Logs go to the new `directory`."""
        directory.mkdir(parents=True)
        failing = directory / "failing"
        with (directory / "output").open("wb") as output:
            status = subprocess.run(
                self.launch(f"-exact_artifact_path={failing}", *arguments),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self.confine(directory) | {"TERCET_FUZZ_LOG": f"{directory}/log"},
            ).returncode
        if status != 0 and not failing.exists():
            raise RuntimeError((directory / "output").read_text(errors="replace")[-2000:])
        return failing if status != 0 else None

    def fails_on(self, *files: Path, profile: Path = Path(os.devnull)) -> bool:
        """A build with coverage counters writes them to `profile`."""
        with tempfile.TemporaryDirectory() as work:
            environment = self.confine(Path(work)) | {"LLVM_PROFILE_FILE": str(profile)}
            command = self.launch(*files)
            result = subprocess.run(command, cwd=work, capture_output=True, env=environment)
        return result.returncode != 0

    def reduce(self, failing: Path, case: Path) -> Finding:
        """Writes the conformance case `case`, with the input that it came from."""
        environment = self.confine(failing.parent)
        # Each attempt is a child of `fork`, which cannot use MPI.
        if devices := environment.get("TERCET_TEST_DEVICES"):
            environment["TERCET_TEST_DEVICES"] = re.sub(r"@\d+", "", devices)
        result = subprocess.run(
            [self.reducer, failing, case],
            capture_output=True,
            errors="replace",
            env=environment,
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
