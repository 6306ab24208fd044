"""Runs a folder of lit tests under Bazel. Usage: run_lit.py FOLDER TOOL..."""

import os
import sys
from pathlib import Path

from lit.main import main

CONFIG = """
import lit.formats
config.name = "tercet"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".onnxtxt"]
config.test_source_root = {source!r}
config.test_exec_root = {scratch!r}
config.environment["PATH"] = {path!r}
"""

if __name__ == "__main__":
    folder, *tools = (Path(argument).absolute() for argument in sys.argv[1:])
    scratch = Path(os.environ["TEST_TMPDIR"])
    path = [str(tool.parent) for tool in tools] + [os.environ["PATH"]]
    (scratch / "lit.cfg.py").write_text(
        CONFIG.format(
            source=str(folder),
            scratch=str(scratch),
            path=os.pathsep.join(path),
        )
    )
    report = f"--xunit-xml-output={os.environ['XML_OUTPUT_FILE']}"
    selection = f"--filter={os.environ.get('TESTBRIDGE_TEST_ONLY', '.')}"
    sys.argv[1:] = ["--verbose", "--workers=1", report, selection, str(scratch)]
    main()
