"""Steps that the tests of the wheel, the sdist and the editable install share."""

import subprocess
from pathlib import Path

from conformance.cli.consumers import PACKAGING_TOOLS, build_with_cmake, capture
from conformance.python.pages import list_blocks, run_blocks


def build_sdist(checkout: Path, folder: Path) -> Path:
    """Calls the backend's hook, as `python -m build` does."""
    script = "import backend, sys; print(backend.build_sdist(sys.argv[1]))"
    name = subprocess.check_output(
        [PACKAGING_TOOLS / "python", "-B", "-c", script, folder],
        text=True,
        cwd=checkout,
        env={"PYTHONPATH": "python/packaging"},
    )
    return folder / name.strip()


def find_prefix(environment: Path) -> Path:
    script = "import tercet; print(tercet.get_prefix(), end='')"
    return Path(capture(environment / "bin/python", "-I", "-c", script))


def expect_examples_to_run(environment: Path, folder: Path) -> None:
    """The README's, and the CMake project that calls an artifact from C."""
    output = run_blocks(environment, folder, list_blocks("README.md", "python"))
    assert output.startswith("(1, 8)\n(500, 8)\ndevice") and "hopper-sim" in output, output
    program = build_with_cmake(find_prefix(environment), folder)
    assert capture(program, program.with_suffix(".tct")) == "2.5\n"
