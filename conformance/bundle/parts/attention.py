"""Causal attention with Llama-8B's heads, beside PyTorch's SDPA."""

import dataclasses
import itertools
from functools import partial

import numpy as np

import tercet

from .models import draw_inputs, make_attention
from .part import Part, start

ELEMENT = "bfloat16"
# Scores and probabilities are rounded to 8 bits.
TOLERANCE = 2**-4


def check_rows(inputs: list[np.ndarray], result: np.ndarray) -> None:
    """Some rows of every head, from the first to the last."""
    q, k, v = (each[0].astype(np.float32) for each in inputs)
    groups, tokens, size = k.shape
    for row in np.linspace(0, tokens - 1, 23, dtype=int):
        scores = q[:, row].reshape(groups, -1, size) @ k[:, : row + 1].swapaxes(1, 2) / size**0.5
        powers = np.exp(scores - scores.max(2, keepdims=True))
        expected = powers / powers.sum(2, keepdims=True) @ v[:, : row + 1]
        found = result[0, :, row].astype(np.float32).reshape(expected.shape)
        np.testing.assert_allclose(found, expected, 0, TOLERANCE * abs(expected).max())


def main(part: Part) -> None:
    heads, groups, lengths = (2, 1, [70]) if part.is_small else (32, 8, [4096, 1024, 8192])
    random = np.random.default_rng(0)
    for size, tokens, flags in itertools.product([128, 64], lengths, [[], ["--flash-rounding"]]):
        with part.step(" ".join([f"{tokens} tokens, heads of {size}", *flags])) as step:
            source = make_attention(ELEMENT, heads, groups, size)
            model = tercet.compile(source, device=part.device, flags=flags)
            inputs = draw_inputs(random, source, ELEMENT, tokens)
            call = partial(model, *map(model.put, "qkv", inputs))
            check_rows(inputs, result := call()[0].numpy())
            step["device"] = model.describe_devices()
            if part.has_peers:
                from ..peers.sdpa import race_attention

                step["race"] = dataclasses.asdict(race := race_attention(call, inputs, result))
                if race.error:
                    raise RuntimeError(race.error)


if __name__ == "__main__":
    with start() as started:
        main(started)
