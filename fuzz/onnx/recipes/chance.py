"""Random operators. Engines draw other numbers, so these leave each draw only one outcome."""

from typing import Any

import numpy as np

from fuzz.onnx.draw import Draw, Node, recipe
from fuzz.onnx.schemas import is_float


@recipe("RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
def draw_reals(d: Draw) -> Node:
    value, result = d.between(-4, 4) / 2, d.schema.outputs[0].type_str
    limits: dict[str, Any] = {"mean": value, "scale": 2.0**-60, "low": value, "high": value}
    if not d.name.endswith("Like"):
        return d.node(shape=d.each(d.between(1, 3), 1, 2, 5), dtype=d.code(result), **limits)
    keeps_type = is_float(d.dtype) and d.types[result] == d.dtype
    return d.node(d.shape(), dtype=None if keeps_type else d.code(result), **limits)


@recipe("Bernoulli")
def toss(d: Draw) -> Node:
    return d.node(d.integers(d.shape(), 0, 2), dtype=d.code("T2"))


@recipe("Multinomial")
def choose(d: Draw) -> Node:
    rows, classes = d.sizes(2)
    logits = np.where(np.arange(classes) == d.integers((rows, 1), 0, classes), 1, -np.inf)
    return d.node(logits, dtype=d.code("T2"), sample_size=d.pick(None, 3))
