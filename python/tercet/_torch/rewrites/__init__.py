"""ATen's ops in terms of simpler ones, where the exporter lacks an op or ignores an argument."""

from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from tercet._torch.rewrites import (  # noqa: F401
    arithmetic,
    indexing,
    layers,
    matrices,
    orders,
    special,
    windows,
)
from tercet._torch.rewrites.table import REWRITES, aten

# Tercet has these as they are, and runs them faster than their parts.
KEPT = [
    aten.gelu.default,
    aten.linear.default,
    aten.matmul.default,
    aten.silu.default,
    aten.stack.default,
    aten.transpose.int,
]
# PyTorch's own decompositions, beyond those that lead to its core set.
DECOMPOSED = """_batch_norm_with_update _native_batch_norm_legit _native_batch_norm_legit_functional
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d col2im
    _native_batch_norm_legit_no_training
    grid_sampler_2d im2col index_fill logaddexp logaddexp2 max_unpool2d max_unpool3d mvlgamma
    native_batch_norm native_group_norm pixel_shuffle pixel_unshuffle reflection_pad1d
    reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
    upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d upsample_trilinear3d"""


def list_decompositions() -> dict[Any, Callable[..., Any]]:
    table = torch.export.default_decompositions().materialize()
    table |= get_decompositions([getattr(aten, name) for name in DECOMPOSED.split()])
    for op in KEPT:
        table.pop(op, None)
    return dict(table | REWRITES)
