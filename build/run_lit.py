"""Runs one lit test under Bazel. Usage: run_lit.py TEST TOOL..."""

import os
import sys
from pathlib import Path

from lit.main import main

CONFIG = """
import lit.formats
config.name = "tercet"
config.test_format = lit.formats.ShTest()
config.suffixes = [{suffix!r}]
config.test_source_root = {source!r}
config.test_exec_root = {scratch!r}
config.environment["PATH"] = {path!r}
"""

if __name__ == "__main__":
    test, *tools = (Path(argument).absolute() for argument in sys.argv[1:])
    scratch = Path(os.environ["TEST_TMPDIR"])
    path = [str(tool.parent) for tool in tools] + [os.environ["PATH"]]
    (scratch / "lit.cfg.py").write_text(
        CONFIG.format(
            suffix=test.suffix,
            source=str(test.parent),
            scratch=str(scratch),
            path=os.pathsep.join(path),
        )
    )
    sys.argv[1:] = ["--verbose", "--workers=1", str(scratch / test.name)]
    main()
