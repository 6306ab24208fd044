"""Which instructions Vulkan's variants use."""

import os
import re
import subprocess
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import onnx

from conformance.harness.programs import parse_onnx
from conformance.harness.quantized import ALL, Factor, Matmul
from perf.gates.gate import Counts, Gate, build

SWIGLU = """g (float16[N] a, float16[N] b) => (float16[N] y) {
  s = Sigmoid(a)
  m = Mul(a, s)
  y = Mul(m, b)
}"""
KEEPS_SUBNORMALS = (
    "shaderDenormPreserveFloat16,shaderDenormPreserveFloat32,shaderFloat16,"
    "shaderRoundingModeRTEFloat16,shaderSignedZeroInfNanPreserveFloat16"
)


def disassemble(directory: Path, pattern: str) -> str:
    (module,) = directory.glob(pattern)
    return subprocess.check_output([os.environ["SPIRV_DIS"], module], text=True)


def measure_swiglu(directory: Path, flags: Sequence[str]) -> Counts:
    onnx.save(parse_onnx(SWIGLU), model := directory / "model.onnx")
    build(model, "--target=vulkan", f"--vulkan={KEEPS_SUBNORMALS}", *flags)
    text = disassemble(directory, "*wide*.spv")
    bodies = dict(re.findall(r"(%\w+) = OpFunction (.*?)OpFunctionEnd", text, re.DOTALL))

    @cache
    def count_inlined(function: str) -> int:
        callees = re.findall(r"OpFunctionCall \S+ (\S+)", bodies[function])
        return bodies[function].count("\n") + sum(map(count_inlined, callees))

    return {"instructions for 8 elements, inlined": count_inlined("%main")}


def measure_int4(
    left: Factor, profile: str, rows: int, directory: Path, flags: Sequence[str]
) -> Counts:
    weight = Factor("nk", "i4", "f32", {"n": 1, "k": 32}, True, ALL)
    matmul = Matmul(left, weight, {"m": rows, "n": 64, "k": 256})
    (model := directory / "model.mlir").write_text(matmul.write())
    build(model, "--target=vulkan", f"--vulkan={profile}", *flags)
    text = disassemble(directory, "*.spv")
    return {"plain matmuls": int(not re.search("OpSDot|OpCooperativeMatrixMulAdd", text))}


GATES = [
    Gate(
        "vulkan/swiglu-in-f16",
        measure_swiglu,
        {name: ["instructions for 8 elements, inlined"] for name in ("estimates", "native-floats")},
    ),
    Gate(
        "vulkan/int4-by-f16",
        partial(
            measure_int4, Factor("mk", "f16"), "cooperativeMatrix=f16:16x16x16,subgroupSize=32", 64
        ),
        {"matrix-units": ["plain matmuls"]},
    ),
    *(
        Gate(
            f"vulkan/int4-by-int8{name}",
            partial(measure_int4, Factor("mk", "i8", "f32", {"m": 1, "k": 32}), "portable", rows),
            {"integer-dots": ["plain matmuls"]},
        )
        for name, rows in [("", 64), ("-in-one-row", 1)]
    ),
]
