"""What each Triton kernel is compiled for. Types have Triton's names."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Configuration:
    kernel: str
    # Of the arguments that are not constants.
    types: list[str]
    constants: dict[str, int] = field(default_factory=dict)
    warps: int = 4
    stages: int = 3
    blocks_per_cluster: int = 1
    # Whether Triton may take pointers and integers for multiples of 16.
    is_aligned: bool = True


def matmul(
    loads: str, types: str, tile: str, layouts: str, specialize: bool = False, **options: int
) -> Configuration:
    """`layouts` says how A and B are stored, such as `mk nk`."""
    bm, bn, bk = map(int, tile.split("x"))
    a_is_km, b_is_kn = "km" in layouts, "kn" in layouts
    constants = {"BM": bm, "BN": bn, "BK": bk, "A_IS_KM": a_is_km, "B_IS_KN": b_is_kn}
    if loads == "tma":
        boxes = [[bk, bm] if a_is_km else [bm, bk], [bk, bn] if b_is_kn else [bn, bk], [bm, bn]]
        arguments = [f"tensordesc<{t}{box}>" for t, box in zip(types.split(), boxes, strict=True)]
        arguments = [argument.replace(" ", "") for argument in arguments] + ["i32"]
        constants["SPECIALIZE"] = specialize
    else:
        arguments = [f"*{element}" for element in types.split()] + ["i32"] * 3
    return Configuration(
        "matmul_tma" if loads == "tma" else "matmul_pointers",
        arguments,
        constants,
        options.get("warps", 4),
        options.get("stages", 3),
        options.get("cluster", 1),
        is_aligned=loads != "unaligned",
    )


MATMULS = {
    "tma-bf16": matmul("tma", "bf16 bf16 fp32", "128x128x64", "mk nk", warps=8),
    "tma-f16-swizzle-64": matmul("tma", "fp16 fp16 fp16", "64x32x32", "mk nk"),
    "tma-f16-swizzle-32": matmul("tma", "fp16 fp16 fp16", "64x16x16", "mk nk", stages=4),
    "tma-f16-transposed-b": matmul("tma", "fp16 fp16 fp32", "64x128x64", "mk kn"),
    "tma-bf16-transposed-a": matmul("tma", "bf16 bf16 bf16", "128x64x32", "km nk"),
    "tma-bf16-transposed-64": matmul("tma", "bf16 bf16 fp32", "64x32x64", "km kn", stages=2),
    "tma-f16-transposed-32": matmul("tma", "fp16 fp16 fp32", "64x16x32", "mk kn"),
    "tma-mma-no-swizzle": matmul("tma", "fp16 fp16 fp32", "64x8x32", "mk kn"),
    "tma-tf32": matmul("tma", "fp32 fp32 fp32", "64x64x32", "mk nk"),
    "tma-e4m3": matmul("tma", "fp8e4nv fp8e4nv fp32", "128x64x128", "mk nk"),
    "tma-e5m2": matmul("tma", "fp8e5 fp8e5 fp16", "64x64x64", "mk nk", stages=1),
    "tma-i8": matmul("tma", "i8 i8 i32", "64x64x32", "mk nk", stages=5),
    "tma-register-i8-bf16": matmul("tma", "i8 bf16 fp32", "128x128x64", "mk nk", warps=8, stages=1),
    "tma-register-e4m3-f16": matmul("tma", "fp8e4nv fp16 fp32", "64x64x64", "mk kn", stages=1),
    "tma-register-tf32": matmul("tma", "fp16 fp32 fp32", "64x64x32", "mk nk", stages=1),
    "tma-register-e4m3": matmul("tma", "fp16 fp8e4nv fp32", "64x64x64", "mk nk"),
    "tma-register-i8": matmul("tma", "i16 i8 i32", "64x64x64", "mk nk"),
    "tma-wide": matmul("tma", "bf16 bf16 bf16", "128x256x64", "mk kn", warps=8),
    "tma-four-warpgroups": matmul("tma", "fp16 fp16 fp16", "256x64x32", "mk nk", warps=16),
    "tma-specialized": matmul("tma", "fp16 fp16 fp16", "64x128x64", "mk nk", specialize=True),
    "tma-cluster": matmul("tma", "fp16 fp16 fp16", "128x128x64", "mk nk", cluster=2),
    "pointers-bf16": matmul("pointers", "bf16 bf16 fp32", "128x128x64", "mk kn", warps=8),
    "pointers-f16-swizzle-64": matmul("pointers", "fp16 fp16 fp16", "64x64x32", "mk nk", stages=4),
    "pointers-f16-transposed-a": matmul("pointers", "fp16 fp16 fp32", "64x32x16", "km kn"),
    "pointers-tf32": matmul("pointers", "fp32 fp32 fp32", "64x64x16", "mk kn", stages=2),
    "pointers-e4m3": matmul("pointers", "fp8e4nv fp8e4nv bf16", "64x128x64", "mk nk"),
    "pointers-i8": matmul("pointers", "i8 i8 i32", "128x64x128", "mk kn"),
    "pointers-register-i8-f16": matmul("pointers", "i8 fp16 fp32", "64x64x32", "km nk", stages=1),
    "pointers-cluster": matmul("pointers", "bf16 bf16 fp32", "128x128x32", "mk kn", cluster=2),
    "mma-f16": matmul("pointers", "fp16 fp16 fp32", "32x32x32", "mk kn"),
    "mma-tf32": matmul("pointers", "fp32 fp32 fp32", "32x32x16", "mk nk"),
    "mma-i8": matmul("pointers", "i8 i8 i32", "32x32x64", "mk nk"),
    "unaligned-f16": matmul("unaligned", "fp16 fp16 fp32", "64x64x32", "mk kn"),
    "unaligned-i8": matmul("unaligned", "i8 i8 i32", "64x32x64", "mk nk", stages=1),
}

CONVERSIONS = [
    *(("fp32", to) for to in ("fp16", "bf16", "fp8e4nv", "fp8e5", "i32", "i64", "fp64")),
    *((source, "fp32") for source in ("fp16", "bf16", "fp8e4nv", "fp8e5", "u64", "i32", "fp64")),
    *[("fp16", "fp8e4nv"), ("fp8e4nv", "bf16"), ("fp16", "bf16"), ("i8", "bf16"), ("u8", "fp16")],
    *[("i64", "fp64"), ("fp64", "fp16"), ("i8", "i64"), ("i32", "i8")],
]
ARITHMETIC = ["i8", "i16", "u16", "i32", "u32", "i64", "u64", "fp16", "bf16", "fp32", "fp64"]
ATOMICS = ["fp32", "i32", "fp16", "i64"]

UNSWIZZLED = {
    f"unswizzled-{a}-{b}": Configuration(
        "matmul_unswizzled",
        ["*fp16", "*fp16", "*fp32"],
        {"A_IS_KM": a == "km", "B_IS_KN": b == "kn"},
    )
    for a, b in [("mk", "nk"), ("km", "kn")]
}

CONFIGURATIONS = {
    **MATMULS,
    **UNSWIZZLED,
    # Triton 3.6 pipelines this one wrongly (triton-lang/triton issue 9433).
    "tma-operands-overwritten": matmul("tma", "i8 bf16 fp32", "128x128x64", "mk nk", warps=8),
    "attention": Configuration("attention", ["*fp16"] * 3 + ["*fp32", "i32"]),
    "softmax": Configuration("softmax", ["*fp32", "*fp32", "i32"], is_aligned=False),
    **{
        f"atomic-{t}": Configuration(
            "atomic_add", ["*i32", f"*{t}", f"*{t}", "i32"], is_aligned=False
        )
        for t in ATOMICS
    },
    **{f"convert-{x}-{y}": Configuration("convert", [f"*{x}", f"*{y}"]) for x, y in CONVERSIONS},
    **{f"arithmetic-{t}": Configuration("arithmetic", [f"*{t}"] * 3) for t in ARITHMETIC},
    **{f"functions-{t}": Configuration("functions", [f"*{t}"] * 2) for t in ("fp32", "fp64")},
}
