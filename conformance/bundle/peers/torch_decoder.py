"""A decode step as PyTorch's users make it fast: int4 weights, SDPA and a CUDA graph."""

import statistics
import time
from collections.abc import Callable

import torch
from torch.nn import functional

from ..parts.llama import Shape

Function = Callable[[torch.Tensor], torch.Tensor]


def draw(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def make_projection(n: int, k: int, block: int) -> Function:
    packed = torch.randint(256, (n, k // 2), device="cuda", dtype=torch.uint8)
    weight = torch._convert_weight_to_int4pack(packed, 8)
    scales_and_zeros = draw(k // block, n, 2) * k**-0.5 / 4
    return lambda x: torch._weight_int4pack_mm(x, weight, block, scales_and_zeros)


def make_layer(shape: Shape, keys: int, block: int) -> Function:
    """Projections of one input are one matmul. The new token is always the last of `keys`."""
    width, counts = shape.get_width(), [shape.heads, shape.groups, shape.groups]
    into_heads = make_projection(sum(counts) * shape.head, width, block)
    from_heads = make_projection(width, width, block)
    up = make_projection(2 * shape.hidden, width, block)
    down = make_projection(width, shape.hidden, block)
    gains, (cosines, sines) = draw(2, width), draw(2, shape.head)
    cache = draw(2, 1, shape.groups, keys, shape.head)

    def rotate(x: torch.Tensor) -> torch.Tensor:
        return x * cosines + x.roll(shape.head // 2, -1) * sines

    def apply(x: torch.Tensor) -> torch.Tensor:
        heads = into_heads(functional.rms_norm(x, [width], gains[0]))
        q, k, v = heads.view(1, -1, 1, shape.head).split(counts, 1)
        cache[:, :, :, -1:] = torch.stack([rotate(k), v])
        mixed = functional.scaled_dot_product_attention(rotate(q), *cache, enable_gqa=True)
        x = x + from_heads(mixed.reshape(1, width))
        gate, value = up(functional.rms_norm(x, [width], gains[1])).chunk(2, 1)
        return x + down(functional.silu(gate) * value)

    return apply


def time_step(shape: Shape, keys: int, block: int, count: int) -> float:
    """The median seconds, until the host has the token."""
    width = shape.get_width()
    layers = [make_layer(shape, keys, block) for _ in range(shape.layers)]
    embedding, head = draw(shape.words, width), make_projection(shape.words, width, block)
    token = torch.zeros(1, dtype=torch.int64, device="cuda")

    def step() -> None:
        x = functional.embedding(token, embedding)
        for layer in layers:
            x = layer(x)
        token.copy_(head(functional.rms_norm(x, [width])).argmax(1))

    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    times = []
    for _ in range(count):
        began = time.perf_counter()
        graph.replay()
        token.item()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def find_peak_bandwidth() -> float:
    """Bytes a second, at two transfers for each tick of a clock that is given in kHz."""
    device = torch.cuda.get_device_properties(0)
    return float(2e3 * device.memory_clock_rate * device.memory_bus_width / 8)
