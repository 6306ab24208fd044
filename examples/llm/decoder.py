"""Greedy decoding with a model that `export.py` wrote."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx

import tercet

# The inputs before the caches.
FIRST_CACHE = 3


def compile_model(path: Path, device: str = "cpu") -> tercet.Model:
    """Each cache of a fixed capacity is donated to its own new value."""
    graph = onnx.load(path).graph
    caches = zip(graph.input[FIRST_CACHE:], graph.output[1:], strict=True)
    donate = {old.name: new.name for old, new in caches if old.type == new.type}
    return tercet.compile(
        path, donate=donate, device=device, split="pipeline" if "," in device else None
    )


class Decoder:
    """One sequence of up to `capacity` tokens, whose caches never leave the devices."""

    def __init__(self, model: tercet.Model, capacity: int) -> None:
        self.model, self.length = model, 0
        self.caches: Sequence[tercet.Tensor] = []
        for cache in model.inputs[FIRST_CACHE:]:
            _, heads, _, width = cache.shape
            assert isinstance(heads, int) and isinstance(width, int)
            # A cache that is not donated grows by concatenation.
            places = 0 if cache.donated_to is None else capacity
            zeros = np.zeros((1, heads, places, width), cache.dtype)
            self.caches = [*self.caches, model.put(cache.name, zeros)]

    def feed(self, tokens: Sequence[int]) -> np.ndarray:
        """Gives the logits of the token after these."""
        end = self.length + len(tokens)
        ids, positions = np.array([tokens]), np.arange(self.length, end)[None]
        logits, *self.caches = self.model(ids, positions, np.ones((1, end), np.int64), *self.caches)
        self.length = end
        return logits.numpy()[0]

    def rewind(self, length: int) -> None:
        """Forgets the later tokens. It is for caches of a fixed capacity."""
        self.length = length


def generate(model: tercet.Model, prompt: Sequence[int], count: int) -> Iterator[int]:
    decoder, tokens = Decoder(model, len(prompt) + count), prompt
    for _ in range(count):
        tokens = [int(decoder.feed(tokens).argmax())]
        yield tokens[0]
