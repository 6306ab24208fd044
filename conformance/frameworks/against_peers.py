"""Runs the tests that need PyTorch and JAX. Arguments go to pytest."""

import sys

import pytest

if __name__ == "__main__":
    options = ["--import-mode=importlib", "--rootdir=.", "-pno:cacheprovider", "--tb=short"]
    sys.exit(pytest.main([*options, "conformance/frameworks", *sys.argv[1:]]))
