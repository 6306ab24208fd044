"""Compiles attention.mlir once, runs it at several shapes and checks it against NumPy."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

PROGRAM = Path(os.environ["TERCET"]).absolute()


def tercet(*arguments: str) -> None:
    print("$ tercet", *arguments, flush=True)
    subprocess.run([PROGRAM, *arguments], check=True)


def attend(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    weights = np.exp(q.astype(np.float64) @ k.T / 8)
    return weights / weights.sum(axis=1, keepdims=True) @ v


def main() -> None:
    tercet("compile", "attention.mlir", "-o", "attention.tct")
    tercet("inspect", "attention.tct")
    random = np.random.default_rng(0)
    for queries, keys in [(1, 1), (1, 500), (333, 77)]:
        rows = {"q": queries, "k": keys, "v": keys}
        inputs = {name: random.standard_normal((n, 64), np.float32) for name, n in rows.items()}
        for name, array in inputs.items():
            np.save(name, array)
        flags = [word for name in inputs for word in ("--input", f"{name}={name}.npy")]
        tercet("run", "attention.tct", *flags, "--output-dir", "out")
        error = np.abs(np.load("out/0.npy") - attend(**inputs)).max()
        print(f"  {queries} x {keys} scores: within {error:.1e} of NumPy")
        if not error < 1e-5:
            sys.exit("The result is wrong.")


if __name__ == "__main__":
    model = Path(__file__).with_suffix(".mlir").read_text()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        Path("attention.mlir").write_text(model)
        main()
