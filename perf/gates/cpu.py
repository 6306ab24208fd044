"""The instructions of CPU kernels, also for CPUs that the machine at hand is not."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import onnx

from conformance.harness.programs import tercet
from conformance.harness.quantized import ALL, Factor, Matmul
from perf.gates.gate import Counts, Gate, build
from perf.gates.programs import (
    Program,
    make_causal_attention,
    make_encoder,
    make_paged_attention,
    make_quantized_block,
    make_stem,
)

PRODUCTS = r"tdp\w+|vdpbf16ps|vpdpbusd|vpmadd\w+"


def list_loops(assembly: str) -> list[list[str]]:
    """The instructions of each block that jumps back to its own start."""
    blocks = re.split(r"^(\.LBB\w+):", assembly, flags=re.M)[1:]
    return [
        [line for line in loop[0].splitlines() if re.match(r"\t[a-z{]", line)]
        for label, text in zip(blocks[::2], blocks[1::2], strict=True)
        if (loop := re.match(rf".*\tj\w+\t{re.escape(label)}\b", text, re.S))
    ]


def read_assembly(directory: Path) -> str:
    return "".join(file.read_text() for file in sorted(directory.glob("k[0-9]*.s")))


def measure_matmul(
    matmul: Matmul, cpu: str, instruction: str, directory: Path, flags: Sequence[str]
) -> Counts:
    """The main loop is the one that has the most of `instruction`, if any has it."""
    (model := directory / "model.mlir").write_text(matmul.write())
    build(model, f"--cpu={cpu}", *flags)
    assembly = read_assembly(directory)
    loop = max([[], *list_loops(assembly)], key=lambda loop: "".join(loop).count(instruction))
    return dict(sorted(Counter(re.findall(rf"\t({PRODUCTS}|tile\w+)\b", assembly)).items())) | {
        "instructions in the main loop": len(loop),
        "stack accesses in the main loop": sum("(%rsp)" in line for line in loop),
        f"kernels without {instruction}": int(instruction not in assembly),
    }


def measure_program(make: Callable[[], Program], directory: Path, flags: Sequence[str]) -> Counts:
    onnx.save(make()[0], model := directory / "model.onnx")
    artifact = build(model, "--cpu=x86-64-v3", *flags)
    described = tercet("inspect", artifact, "--json")
    attention = re.findall(r'"attention mask=[^"]*', described)
    assembly = read_assembly(directory)
    microkernels = set(re.findall(r"\bmicrokernel_\w+", assembly))
    return {
        "bytes widened": len(re.findall(r"vpmov[sz]xbd", assembly)),
        "microkernels that step over gaps": sum("_gaps" in name for name in microkernels),
        "microkernels that fetch no result": sum("_fetching" not in name for name in microkernels),
        "kernels of single rows": len(re.findall(r"general by rows(?!, in groups)", described)),
        **{
            f"attention without {setting}": sum(setting not in each for each in attention)
            for setting in ("softmax=online", "skips=1", "splits=1")
        },
    }


def measure_six_bits(directory: Path, flags: Sequence[str]) -> Counts:
    (model := directory / "model.mlir").write_text(describe("i8", "i8", "f32", 31).write())
    return {"artifact bytes": build(model, "--cpu=znver4", *flags).stat().st_size}


def count_fetches(directory: Path, flags: Sequence[str]) -> Counts:
    onnx.save(make_paged_attention()[0], model := directory / "model.onnx")
    build(model, "--cpu=x86-64-v3", *flags)
    return {"kernels that fetch no key": int("prefetcht1" not in read_assembly(directory))}


def describe(left: str, right: str, scale: str | None = None, most: int = 127) -> Matmul:
    is_integer = left in ("u8", "i8")
    a = Factor("mk", left, "f32" if is_integer else None)
    b = Factor("nk", right, scale, {"n": 1, "k": 32 if right != "i8" else 256}, weights=ALL)
    matmul = Matmul(a, b, {"n": 128, "k": 256})
    if right == "i8":
        matmul.weights["b", "elements"][:] = matmul.random.integers(-most, most + 1, (128, 256))
    return matmul


MATMULS = [
    ("amx-int8", describe("u8", "i8", "f32"), "sapphirerapids", "tdpbusd", "matrix-units"),
    ("amx-int4", describe("i8", "u4", "f32"), "sapphirerapids", "tdpbsud", "matrix-units"),
    ("amx-bf16", describe("bf16", "bf16"), "sapphirerapids", "tdpbf16ps", "matrix-units"),
    (
        "amx-mxfp4",
        describe("bf16", "f4E2M1FN", "f8E8M0FNU"),
        "sapphirerapids",
        "tdpbf16ps",
        "matrix-units",
    ),
    ("avx512-bf16", describe("bf16", "bf16"), "znver4", "vdpbf16ps", "matrix-units"),
    ("small-weights", describe("u8", "i8", "f32", 30), "x86-64-v3", "vpmaddubsw", "narrow-weights"),
    ("7-bit", describe("u8", "i8", "f32", 64), "x86-64-v3", "vpmaddubsw", "narrow-weights"),
]

GATES = [
    *(
        Gate(
            f"cpu/{name}",
            partial(measure_matmul, matmul, cpu, instruction),
            {guarded: [f"kernels without {instruction}"]},
        )
        for name, matmul, cpu, instruction, guarded in MATMULS
    ),
    Gate(
        "cpu/causal-attention",
        partial(measure_program, make_causal_attention),
        {
            "online-softmax": ["attention without softmax=online"],
            "mask-skipping": ["attention without skips=1"],
            "key-splitting": ["attention without splits=1"],
        },
    ),
    Gate(
        "cpu/quantized-block",
        partial(measure_program, make_quantized_block),
        {"peepholes": ["bytes widened"]},
    ),
    Gate("cpu/six-bits", measure_six_bits, {"six-bit-weights": ["artifact bytes"]}),
    Gate("cpu/paged-attention", count_fetches, {"prefetching": ["kernels that fetch no key"]}),
    Gate(
        "cpu/stem",
        partial(measure_program, make_stem),
        {
            "prefetching": ["microkernels that fetch no result"],
            "run-packing": ["microkernels that step over gaps"],
        },
    ),
    Gate(
        "cpu/encoder",
        partial(measure_program, make_encoder),
        {"row-groups": ["kernels of single rows"]},
    ),
]
