"""Gathers and scatters: with any dimension numbers, and as NumPy's indexing spells them."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from fuzz.jax.draw import Array, Draw, step


@dataclass
class Numbering:
    """In the order that both ops' dimension numbers take."""

    fields: tuple[tuple[int, ...], ...]
    indices: Array
    sizes: list[int]
    # Of a gather's result, or a scatter's updates.
    shape: list[int]


def draw_numbering(d: Draw, x: Array) -> Numbering:
    batching = sorted(d.some(range(x.ndim))[: d.pick(0, 0, 1, 2)][: x.ndim - 1])
    others = [axis for axis in range(x.ndim) if axis not in batching]
    indexed, collapsed = d.some(others, 1), sorted(d.some(others))
    sizes = [1 if i in collapsed + batching else d.between(1, n) for i, n in enumerate(x.shape)]
    batch = [x.shape[axis] for axis in batching] + [d.between(1, 4) for _ in range(d.pick(0, 1, 2))]
    order = d.order(len(batch))
    shape = [batch[i] for i in order]
    indices = d.data([*shape, len(indexed)], d.pick("int32", "int32", "int8", "uint8"))
    window = [sizes[axis] for axis in others if axis not in collapsed]
    places = sorted(d.order(len(shape) + len(window))[: len(window)])
    for place, size in zip(places, window, strict=True):
        shape.insert(place, size)
    of_indices = [order.index(i) for i in range(len(batching))]
    fields = tuple(map(tuple, (places, collapsed, indexed, batching, of_indices)))
    return Numbering(fields, indices, sizes, shape)


@step(4)
def gather(d: Draw, x: Array) -> Array:
    drawn = draw_numbering(d, x)
    numbers = lax.GatherDimensionNumbers(*drawn.fields)
    return lax.gather(
        x, drawn.indices, numbers, drawn.sizes, mode=d.pick("clip", "fill"), fill_value=7
    )


@step(6)
def scatter(d: Draw, x: Array) -> Array:
    drawn = draw_numbering(d, x)
    combine = d.pick(
        lax.scatter,
        lax.scatter_add,
        lax.scatter_sub,
        lax.scatter_min,
        lax.scatter_max,
        lax.scatter_mul,
    )
    updates = d.data(drawn.shape, x.dtype)
    if combine is lax.scatter_mul:
        updates = jnp.sign(updates)
    return combine(
        x,
        drawn.indices,
        updates,
        lax.ScatterDimensionNumbers(*drawn.fields),
        mode=d.pick("clip", "drop"),
    )


def draw_index(d: Draw, x: Array) -> tuple[Any, ...]:
    shape = [d.between(1, 3) for _ in range(d.between(0, 2))]
    return tuple(
        d.pick(
            d.data(shape),
            d.data(shape),
            slice(None),
            slice(None, None, d.pick(-1, 2)),
            d.between(-n, n - 1),
        )
        for n in x.shape[: d.between(1, x.ndim)]
    )


@step(2)
def index(d: Draw, x: Array) -> Array:
    return x.at[draw_index(d, x)].get(mode=d.pick("clip", "fill"), fill_value=5)


@step(3)
def update(d: Draw, x: Array) -> Array:
    where = draw_index(d, x)
    method = getattr(x.at[where], d.pick("set", "add", "min", "max"))
    return method(d.like(x[where]), mode=d.pick("clip", "drop"))


@step()
def apply_at(d: Draw, x: Array) -> Array:
    return x.at[d.data([3])].apply(lambda each: 3 - each, mode="drop")


@step()
def segments(d: Draw, x: Array) -> Array:
    return jax.ops.segment_sum(x, d.data(x.shape[:1]), d.between(1, 6))


@step()
def slice_at(d: Draw, x: Array) -> Array:
    starts: list[Array] = list(d.data([x.ndim]))
    sizes = [d.between(1, n) for n in x.shape]
    if d.flip():
        return lax.dynamic_slice(x, starts, sizes)
    return lax.dynamic_update_slice(x, d.data(sizes, x.dtype), starts)
