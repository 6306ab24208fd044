"""Races causal attention against the back ends of PyTorch's SDPA."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .race import Call, Race, race
from .stopwatch import measure

BACKENDS = SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION


def race_attention(ours: Call, inputs: Sequence[np.ndarray], result: np.ndarray) -> Race:
    """All tensors are bf16. A back end must agree with Tercet's `result`."""
    *operands, expected = (
        torch.tensor(each.astype(np.float32)).cuda().bfloat16() for each in (*inputs, result)
    )

    def attend(backend: SDPBackend) -> torch.Tensor:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(
                *operands, is_causal=True, enable_gqa=True
            )

    return race(
        "SDPA",
        ours,
        lambda: {backend.name: partial(attend, backend) for backend in BACKENDS},
        lambda call: bool(torch.allclose(call(), expected, rtol=2**-4, atol=2**-4)),
        measure,
    )
