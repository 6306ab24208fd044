"""Writes valid tensor files and models for the fuzzers to start from, under DIRECTORY."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx

from conformance.harness.tensor_files import TYPES_BEYOND_NUMPY, write_tensor
from conformance.llm.checkpoints import make_small_gguf

MAX_BYTES = 2048


def main(directory: Path) -> None:
    for name in ("artifacts", "gguf", "onnx_import", "tensor_files"):
        (directory / name).mkdir(parents=True, exist_ok=True)
    (directory / "gguf/small").write_bytes(make_small_gguf())
    dtypes: list[type[np.generic]] = [np.float32, np.int64, np.bool_]
    for dtype in dtypes + [dtype for dtype, _ in TYPES_BEYOND_NUMPY.values()]:
        value = np.ones((3, 3), dtype)
        stem = directory / "tensor_files" / value.dtype.name
        write_tensor(stem, value)
        write_tensor(stem.with_name(stem.name + "-even"), value[:2, :2].T)
    for case in (Path(onnx.__file__).parent / "backend/test/data/node").iterdir():
        for file, name in [("model.onnx", "onnx_import"), ("*/input_0.pb", "tensor_files")]:
            for path in case.glob(file):
                if path.stat().st_size <= MAX_BYTES:
                    shutil.copyfile(path, directory / name / case.name)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: ./bazelw run //fuzz/parsers:seeds -- DIRECTORY")
    main(Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."), sys.argv[1]))
