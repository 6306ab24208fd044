"""The hardware bundle, with the programs of the fuzzer's corpus among its cases."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from conformance.bundle.bundle import main


def write_corpus(folder: Path) -> Iterator[Path]:
    for source in sorted(Path("fuzz/corpus").iterdir()):
        case = folder / f"fuzz-{source.name[:12]}"
        subprocess.run(["fuzz/write_case", source, case], check=True)
        yield case


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main("//fuzz:bundle", write_corpus(Path(work)))
