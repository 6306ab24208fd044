"""llama.cpp, built here for this CPU: packaged builds leave its vector instructions out.

The source package of its Python bindings holds all of it, with the converter of checkpoints.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "0.3.38"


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
