"""Attention with many queries, on Hopper's tensor cores."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from conformance.kernels.hopper.sass import (
    disassemble,
    find_main_loop,
    has_register_operand,
    list_hgmmas,
)
from perf.gates.gate import Counts, Gate
from perf.gates.simulated import Launch, build_onnx, simulate, to_percent

HEAD, TOKENS = 128, 1024
ATTENTION = """g (float16[1, 1, N, {0}] q, float16[1, 1, N, {0}] k, float16[1, 1, N, {0}] v)
    => (y) {{
  y = Attention<is_causal = {1}>(q, k, v)
}}"""


def attend(directory: Path, tokens: int, is_causal: bool, flags: Sequence[str]) -> list[Launch]:
    (directory := directory / f"{tokens}-{is_causal}").mkdir()
    artifact = build_onnx(directory, ATTENTION.format(HEAD, int(is_causal)), flags)
    (output,), launches = simulate(artifact, [np.ones((1, 1, tokens, HEAD), np.float16)] * 3)
    np.testing.assert_allclose(output, 1, rtol=2**-10)
    return launches


def count_wgmmas(launches: Sequence[Launch]) -> int:
    return sum(each["wgmmas_from_shared"] + each["wgmmas_from_registers"] for each in launches)


def count_written(launches: Sequence[Launch]) -> int:
    return sum(each["global_writes"]["bytes"] for each in launches)


def measure(directory: Path, flags: Sequence[str]) -> Counts:
    causal = attend(directory, TOKENS, True, flags)
    return {
        "WGMMAs, in percent of those with no mask": to_percent(
            count_wgmmas(causal), count_wgmmas(attend(directory, TOKENS, False, flags))
        ),
        "bytes written for 4 times the tokens, in percent": to_percent(
            count_written(causal), count_written(attend(directory, TOKENS // 4, True, flags))
        ),
    }


def count_in_sass(own: Sequence[str], directory: Path, flags: Sequence[str]) -> Counts:
    build_onnx(directory, ATTENTION.format(HEAD, 1), [*own, *flags])
    (ptx,) = directory.glob("*attention*.ptx")
    log, text = disassemble(ptx)
    assert "serialized" not in log
    (entry,) = (each for each in text.split("\n.text.") if re.match(r"\w+_flash\d+:", each))
    loop = find_main_loop(entry.splitlines(), has_register_operand)
    spills = re.findall(r"_flash\d+\s.*?(\d+) bytes spill stores", log, re.DOTALL)
    return {
        "HGMMAs with A in registers": sum(map(has_register_operand, list_hgmmas(loop))),
        "shared stores in the main loop": sum(bool(re.search(r"\bSTSM?\b", each)) for each in loop),
        "instructions in the main loop": len(loop),
        "spilled bytes": int(spills[0]),
    }


GATES = [
    Gate(
        "flash/causal-at-1024",
        measure,
        {
            "mask-skipping": ["WGMMAs, in percent of those with no mask"],
            "flash-attention": ["bytes written for 4 times the tokens, in percent"],
        },
    ),
    *(
        Gate(
            f"flash/{name}",
            partial(count_in_sass, own),
            {"wgmma-register-operand": ["shared stores in the main loop"]},
        )
        for name, own in [("two-sweeps", []), ("one-sweep", ["--flash-rounding"])]
    ),
]
