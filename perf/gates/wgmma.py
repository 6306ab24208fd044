"""A quantised weight is decoded in registers, on its way from shared memory to WGMMA."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from conformance.harness.programs import assert_outputs
from conformance.kernels.hopper.layers import FORMATS, make_layer
from conformance.kernels.hopper.sass import assemble, has_register_operand, list_hgmmas
from perf.gates.gate import Counts, Gate, build
from perf.gates.simulated import HOPPER, build_onnx, simulate


def count_in_sass(directory: Path) -> Counts:
    (ptx,) = (file for file in directory.glob("*.ptx") if "wgmma." in file.read_text())
    assembly = assemble(ptx)
    (loop,) = assembly.main_loops
    hgmmas = list_hgmmas(loop)
    return {
        "HGMMAs in the main loop": len(hgmmas),
        "HGMMAs with A in shared memory": sum(not has_register_operand(each) for each in hgmmas),
        "shared stores in the main loop": sum(bool(re.search(r"\bSTSM?\b", each)) for each in loop),
        "instructions per HGMMA": -(-len(loop) // len(hgmmas)),
        "registers": max(map(int, re.findall(r"Used (\d+) registers", assembly.log))),
        "spilled bytes": sum(map(int, re.findall(r"(\d+) bytes spill", assembly.log))),
    }


def measure(form: str, directory: Path, flags: Sequence[str]) -> Counts:
    layer = make_layer(form, "right", m=128, n=128, k=512)
    (model := directory / "model.mlir").write_text(layer.write())
    artifact = build(model, *HOPPER, *flags)
    inputs, expected = layer.draw_call()
    outputs, launches = simulate(artifact, inputs, multiprocessors=1)
    assert_outputs(outputs, [expected], 0, 0)
    return count_in_sass(directory) | {
        "shared bytes read": sum(each["shared_reads"]["bytes"] for each in launches),
        "shared bytes written": sum(each["shared_writes"]["bytes"] for each in launches),
        "bank conflicts": sum(each["bank_conflicts"] for each in launches),
    }


MATMUL = "g (float16[{0}, {2}] a, float16[{2}, {1}] b) => (y) {{ y = MatMul(a, b) }}"


def measure_epilogue(m: int, n: int, k: int, directory: Path, flags: Sequence[str]) -> Counts:
    artifact = build_onnx(directory, MATMUL.format(m, n, k), flags)
    inputs = [np.ones((m, k), np.float16), np.ones((k, n), np.float16)]
    (output,), launches = simulate(artifact, inputs, multiprocessors=4)
    assert (output == k).all()
    return {
        "launches": len(launches),
        "global stores by threads": sum(
            sum(each["global_writes"]["accesses"]) for each in launches
        ),
    }


ROUND_TRIP = [
    "shared stores in the main loop",
    "instructions per HGMMA",
    "shared bytes read",
    "shared bytes written",
]

GATES = [
    Gate(f"wgmma/{form}", partial(measure, form), {"wgmma-register-operand": ROUND_TRIP})
    for form in FORMATS
] + [
    Gate("wgmma/split-k", partial(measure_epilogue, 16, 128, 2048), {"last-block": ["launches"]}),
    Gate(
        "wgmma/large-tiles",
        partial(measure_epilogue, 512, 256, 64),
        {"tma-store": ["global stores by threads"]},
    ),
]
