"""A quantised weight is decoded in registers, on its way from shared memory to WGMMA."""

import json
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from unittest import mock

from conformance.harness.programs import assert_outputs, run_files
from conformance.harness.tensor_files import write_tensor
from conformance.kernels.hopper.layers import FORMATS, make_layer
from conformance.kernels.hopper.sass import assemble, has_register_operand, list_hgmmas
from perf.gates.gate import Counts, Gate, build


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
    artifact = build(model, "--target=hopper", "--hopper=ptx", *flags)
    inputs, expected = layer.draw_call()
    files = [write_tensor(directory / str(i), value) for i, value in enumerate(inputs)]
    log = directory / "counters"
    with mock.patch.dict(os.environ, TERCET_SIM_COUNTERS=str(log), TERCET_SIM_MULTIPROCESSORS="1"):
        outputs = run_files(artifact, files, directory / "out", "--device=hopper-sim")
    assert_outputs(outputs, [expected], 0, 0)
    launches = [json.loads(line) for line in log.read_text().splitlines()]
    return count_in_sass(directory) | {
        "shared bytes read": sum(each["shared_reads"]["bytes"] for each in launches),
        "shared bytes written": sum(each["shared_writes"]["bytes"] for each in launches),
        "bank conflicts": sum(each["bank_conflicts"] for each in launches),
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
]
