"""Compiles each configuration for sm_90a, and writes the PTX and its launch facts to FILE."""

import json
import sys
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource

from backends.hopper.sim.test import triton_kernels
from backends.hopper.sim.test.triton_configurations import CONFIGURATIONS, Configuration


def compile_kernel(configuration: Configuration) -> dict[str, Any]:
    kernel = getattr(triton_kernels, configuration.kernel)
    types = configuration.types + ["constexpr"] * len(configuration.constants)
    promises = {
        (position,): [["tt.divisibility", 16]]
        for position, name in enumerate(configuration.types)
        if configuration.is_aligned and not name.startswith("tensordesc")
    }
    signature = dict(zip(kernel.arg_names, types, strict=True))
    source = GluonASTSource if kernel.is_gluon() else ASTSource
    compiled = triton.compile(
        source(kernel, signature, configuration.constants, promises),
        target=GPUTarget("cuda", 90, 32),
        options={
            "num_warps": configuration.warps,
            "num_stages": configuration.stages,
            "num_ctas": configuration.blocks_per_cluster,
            "enable_reflect_ftz": False,
        },
    )
    return {
        "ptx": compiled.asm["ptx"],
        "warps": compiled.metadata.num_warps,
        "shared": compiled.metadata.shared,
        "tensor_maps": compiled.metadata.tensordesc_meta,
    }


if __name__ == "__main__":
    kernels = {name: compile_kernel(each) for name, each in CONFIGURATIONS.items()}
    Path(sys.argv[1]).write_text(json.dumps(kernels))
