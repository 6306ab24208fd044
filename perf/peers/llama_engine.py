"""llama.cpp, built here for this CPU: packaged builds leave its vector instructions out.

The source package of its Python bindings holds all of it, with the converter of checkpoints.
"""

import ctypes
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

VERSION = "0.3.38"
# What the converter reads of a checkpoint.
FILES = "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"


def build() -> Path:
    """Gives the folder of the bindings. It is kept for each kind of CPU."""
    workspace = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    sdk = subprocess.check_output([workspace / "build/environment", "sdk"], text=True).strip()
    # With GCC 12, llama.cpp's AMX code faults.
    clang = f"{sdk}/bin/clang"
    macros = subprocess.check_output([clang, "-march=native", "-dM", "-E", "-xc", os.devnull])
    cpu = macros.partition(b"#define __tune_")[2].split()[0].decode().strip("_")
    folder = Path(os.environ["TERCET_MODELS"]).with_name(f"llama-cpp-{VERSION}-{cpu}")
    if folder.exists():
        return folder
    with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", staging]
        package = ["--no-binary=llama-cpp-python", f"llama-cpp-python=={VERSION}"]
        subprocess.run(download + package, check=True)
        source = Path(staging, f"llama_cpp_python-{VERSION}")
        shutil.unpack_archive(f"{source}.tar.gz", staging, filter="data")
        settings = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_C_COMPILER": clang,
            "CMAKE_CXX_COMPILER": f"{clang}++",
            "CMAKE_BUILD_RPATH_USE_ORIGIN": "ON",
            "GGML_NATIVE": "ON",
            **{f"LLAMA_BUILD_{part}": "OFF" for part in ("COMMON", "TESTS", "TOOLS", "APP")},
        }
        cmake, objects = [sys.executable, "-m", "cmake"], f"{staging}/objects"
        flags = [f"-D{name}={value}" for name, value in settings.items()]
        subprocess.run([*cmake, f"-S{source}/vendor/llama.cpp", f"-B{objects}", *flags], check=True)
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        subprocess.run([*cmake, "--build", objects, jobs, "--target=llama"], check=True)
        Path(objects, "bin").rename(source / "llama_cpp/lib")
        source.rename(folder)
    return folder


def import_bindings() -> ModuleType:
    sys.path.insert(0, str(build()))
    return importlib.import_module("llama_cpp")


def convert_to_q4_0(name: str) -> Path:
    """A Hugging Face model as a GGUF file, in llama.cpp's fastest format of 4 bits."""
    from huggingface_hub import hf_hub_download

    path = Path(os.environ["TERCET_MODELS"]) / f"{Path(name).name}-Q4_0.gguf"
    if path.exists():
        return path
    (checkpoint,) = {Path(hf_hub_download(name, file)).parent for file in FILES}
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        halves, unfinished = Path(staging, "f16.gguf"), Path(staging, "q4_0.gguf")
        converter = build() / "vendor/llama.cpp/convert_hf_to_gguf.py"
        command = [sys.executable, str(converter), str(checkpoint), f"--outfile={halves}"]
        libraries = {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
        subprocess.run([*command, "--outtype=f16"], check=True, env=os.environ | libraries)
        llama = import_bindings()
        options = llama.llama_model_quantize_default_params()
        options.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_0
        if llama.llama_model_quantize(bytes(halves), bytes(unfinished), ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp cannot quantise {name}")
        unfinished.rename(path)
    return path


class LlamaDecoder:
    """With flash attention, which is its faster setting."""

    def __init__(self, path: Path, threads: int, capacity: int) -> None:
        self.bindings = import_bindings()
        self.llama = self.bindings.Llama(
            str(path),
            n_ctx=capacity,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=True,
            verbose=False,
        )

    def feed(self, tokens: Sequence[int]) -> np.ndarray:
        self.llama.eval(tokens)
        logits = self.bindings.llama_get_logits_ith(self.llama.ctx, -1)
        return np.ctypeslib.as_array(logits, [self.llama.n_vocab()]).copy()

    def rewind(self, length: int) -> None:
        self.llama.n_tokens = length
