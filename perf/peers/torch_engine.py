"""PyTorch, which reads no ONNX: a workload that it runs says how, with one of the functions here.

Each takes a model's weights by name, and gives a function of its inputs.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from perf.peers.engines import Inputs

Forward = Callable[..., Sequence[Any]]


def linear(**weights: Any) -> Forward:
    import torch

    stored = [weight.T.contiguous() for weight in weights.values()]
    return lambda a: [torch.nn.functional.linear(a, weight) for weight in stored]


def causal_attention() -> Forward:
    from torch.nn.functional import scaled_dot_product_attention

    return lambda q, k, v: [scaled_dot_product_attention(q, k, v, is_causal=True)]


def top_k(k: Any) -> Forward:
    count = int(k)
    return lambda x: x.topk(count)


def fourier_transform() -> Forward:
    import torch

    return lambda x: [torch.view_as_real(torch.fft.fft(torch.view_as_complex(x)))]


def non_zero() -> Forward:
    return lambda x: [x.nonzero().T]


def to_tensor(array: np.ndarray) -> Any:
    import torch

    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class PyTorch:
    def __init__(self, model: Path, threads: int, build: Callable[..., Forward]) -> None:
        import torch

        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        weights = onnx.load(model).graph.initializer
        self.forward = build(
            **{each.name: to_tensor(onnx.numpy_helper.to_array(each).copy()) for each in weights}
        )

    def prepare(self, inputs: Inputs) -> Callable[[], Sequence[Any]]:
        tensors = {name: to_tensor(array) for name, array in inputs.items()}
        return lambda: self.forward(**tensors)

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        outputs = self.prepare(inputs)()
        return [(y.float() if y.is_floating_point() else y).numpy() for y in outputs]
