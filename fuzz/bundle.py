"""The hardware bundle, with some programs of the fuzzer's corpus among its cases."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from conformance.bundle.bundle import main

# The whole corpus would not fit. Inputs are named by their hashes, so the first are a fair sample.
MAX_INPUTS = 40


def write_corpus(folder: Path) -> Iterator[Path]:
    for source in sorted(Path("fuzz/corpus").iterdir())[:MAX_INPUTS]:
        case = folder / f"fuzz-{source.name[:12]}"
        subprocess.run(["fuzz/write_case", source, case], check=True)
        yield case


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main("//fuzz:bundle", write_corpus(Path(work)))
