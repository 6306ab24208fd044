"""Runs pytest under Bazel; see pytest_test in python.bzl."""

import os
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    for variable in os.environ["TERCET_TOOLS"].split():
        os.environ[variable] = os.path.abspath(os.environ[variable])
    # Lavapipe then compiles a shader once for all the processes of a test.
    scratch = Path(os.environ["TEST_TMPDIR"])
    os.environ |= {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": str(scratch)}
    options = [
        "--import-mode=importlib",
        "--rootdir=.",
        "-pno:cacheprovider",
        "--tb=short",
        f"--basetemp={scratch / 'pytest'}",
        f"--junitxml={os.environ['XML_OUTPUT_FILE']}",
    ]
    if selection := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        options += ["-k", selection]
    sys.exit(pytest.main(options + sys.argv[1:]))
