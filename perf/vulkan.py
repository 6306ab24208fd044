"""Times Tercet beside IREE on the first Vulkan device, after checking both against Tercet's CPU.

Every ratio is IREE's time over Tercet's. Inputs start on the host, and results end there. IREE
gets the best of compiling for any shape and for the one that is timed; Tercet compiles once.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from perf.harness.cases import Model
from perf.harness.timing import in_new_process, interleave
from perf.peers.compilers import compile_with_iree, compile_with_tercet, fix_shapes
from perf.peers.engines import TOLERANCE, Inputs, Tercet, find_difference
from perf.peers.iree_turn import take_iree_turn
from perf.workloads.matmuls import matmul, matmul_nbits
from perf.workloads.models import MODELS

ROW = "{:<38} {:>11} {:>11} {:>6}  {}"
SHAPES = {"minilm": ("1x7", "1x128"), "resnet50": ("1x3x224x224",)}
CHOSEN = [
    matmul([1024], 1024, 1024),
    matmul([333], 768, 3072),
    matmul([1], 4096, 4096),
    matmul_nbits([1, 256], 4, 0),
    *MODELS,
]


def compile_peers(source: Path, inputs: Inputs, target: str, directory: Path) -> dict[str, Path]:
    """IREE's modules, by their form."""
    modules = {}
    flags = ["--iree-hal-target-device=vulkan", *[f"--iree-vulkan-target={target}"] * bool(target)]
    fixed = fix_shapes(source, inputs, directory / "fixed.onnx")
    for form, model in ("dynamic", source), ("static", fixed):
        try:
            compile_with_iree(model, module := directory / f"{form}.vmfb", flags)
            modules[form] = module
        except RuntimeError as error:
            print(f"  IREE cannot compile the {form} form: {str(error)[:200]!r}", flush=True)
    return modules


def take_own_turn(artifact: Path, inputs: Inputs) -> float:
    return interleave([partial(Tercet(artifact, 0, device="vulkan").run, inputs)], 1)[0][0]


def compare_case(
    name: str, inputs: Inputs, artifact: Path, peers: dict[str, Path], rounds: int
) -> None:
    (expected,), ours = (Tercet(artifact, 0, device=d).run(inputs) for d in ("cpu", "vulkan"))
    note = f"error {find_difference(ours, [expected]):.1e}"
    own: list[float] = []
    others: dict[str, list[float]] = {form: [] for form in peers}
    for _ in range(rounds):
        own.append(in_new_process(partial(take_own_turn, artifact, inputs)))
        for form in list(others):
            try:
                result, seconds = take_iree_turn(peers[form], list(inputs.values()))
                if not np.allclose(result, expected, 0, TOLERANCE.limit):
                    raise RuntimeError(
                        f"its result is off by {np.abs(result - expected).max():.1e}"
                    )
                others[form].append(seconds)
            except (RuntimeError, ValueError) as error:
                print(f"  IREE's {form} form fails: {str(error)[:200]!r}", flush=True)
                del others[form]
    if not others:
        print(
            ROW.format(name, f"{statistics.median(own) * 1e3:.3f} ms", "-", "", note),
            flush=True,
        )
        return
    form = min(others, key=lambda form: statistics.median(others[form]))
    ratios = [their / our for our, their in zip(own, others[form], strict=True)]
    note = f"rounds {min(ratios):.2f}-{max(ratios):.2f}, {note}, IREE is {form}"
    mine, theirs = statistics.median(own), statistics.median(others[form])
    times = f"{mine * 1e3:.3f} ms", f"{theirs * 1e3:.3f} ms"
    print(ROW.format(name, *times, f"{theirs / mine:.2f}", note), flush=True)


def compare_model(model: Model, options: argparse.Namespace, directory: Path) -> None:
    cases = {
        name: case
        for case in model.cases
        if case.shape in SHAPES.get(model.name, [case.shape])
        and re.search(options.filter, name := f"{model.name}/{case.shape}")
    }
    if not cases:
        return
    source, artifact = model.obtain(directory), directory / "model.tct"
    compile_with_tercet(source, artifact, "--target=cpu,vulkan", f"--vulkan={options.profile}")
    for name, case in cases.items():
        inputs = case.make_inputs()
        peers = compile_peers(source, inputs, options.iree_target, directory)
        compare_case(name, inputs, artifact, peers, options.rounds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./bazelw run //perf:vulkan --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for row names")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each engine gets")
    parser.add_argument("--profile", default="portable", help="Tercet's --vulkan")
    parser.add_argument("--iree-target", default="", help="IREE's --iree-vulkan-target")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be positive")
    devices = subprocess.check_output([os.environ["TERCET"], "devices"], text=True)
    print(next(line for line in devices.splitlines() if line.startswith("vulkan")))
    print(f"IREE {version('iree-base-compiler')}\n")
    print(ROW.format("", "Tercet", "IREE", "ratio", "").rstrip(), flush=True)
    with tempfile.TemporaryDirectory() as directory:
        for model in CHOSEN:
            compare_model(model, options, Path(directory))
    return 0


if __name__ == "__main__":
    sys.exit(main())
