"""Runs the tests that need `transformers`, `gguf` and `openai`. Arguments go to pytest."""

import sys

import pytest

if __name__ == "__main__":
    options = ["--import-mode=importlib", "--rootdir=.", "-pno:cacheprovider", "--tb=short"]
    sys.exit(pytest.main([*options, "conformance/llm/peers", *sys.argv[1:]]))
