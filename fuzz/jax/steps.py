"""The steps that are not indexing."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from fuzz.jax.draw import Array, Draw, step

INTEGERS = "int32", "int16", "int8", "uint8", "uint32"


def to_real(x: Array) -> Array:
    """Small enough for sums to be exact."""
    return jnp.clip(x.astype("float32"), -99, 99)


@step(2)
def combine(d: Draw, x: Array) -> Array:
    other = d.like(x)
    choices = [lax.add, lax.sub, lax.mul, lax.max, lax.min, lambda a, b: jnp.where(a < b, a, -b)]
    if jnp.issubdtype(x.dtype, jnp.integer):
        choices += [lax.div, lax.rem, lax.bitwise_xor, lax.shift_left, lax.shift_right_logical]
        choices += [lax.shift_right_arithmetic, lambda a, b: lax.population_count(a) + lax.clz(b)]
        choices += [lambda a, b: jnp.power(a, b & 3), jnp.floor_divide]
    else:
        choices += [
            lambda a, b: jnp.round(a / 4) * jnp.sign(b),
            lambda a, b: lax.round(a / 2) + jnp.floor(b / 4),
        ]
        choices += [
            lambda a, b: lax.reduce_precision(a * b, 4, 2),
            lambda a, b: jnp.fmod(a, 5) + lax.clamp(-abs(a), b, abs(a)),
        ]
    return d.pick(*choices)(x, other)


@step()
def convert(d: Draw, x: Array) -> Array:
    dtype = d.pick("float32", "float32", *INTEGERS)
    if (
        d.flip()
        or x.dtype == "float32"
        or dtype == "float32"
        or x.dtype.itemsize < jnp.dtype(dtype).itemsize
    ):
        return x.astype(dtype)
    return lax.bitcast_convert_type(x, dtype)


@step()
def move(d: Draw, x: Array) -> Array:
    axis = d.axis(x)
    return d.pick(
        lambda: x.transpose(d.order(x.ndim)),
        lambda: lax.rev(x, d.some(range(x.ndim))),
        lambda: x.reshape(x.shape[axis], -1),
        lambda: jnp.concatenate([d.like(x), x], axis),
        lambda: jnp.stack([x, -x], axis),
        lambda: x + lax.broadcasted_iota(x.dtype, x.shape, axis),
    )()


@step()
def pad(d: Draw, x: Array) -> Array:
    return lax.pad(
        x,
        d.data([], x.dtype),
        [(d.between(-1, 2), d.between(1, 2), d.pick(0, 0, 1)) for _ in x.shape],
    )


@step()
def reduce(d: Draw, x: Array) -> Array:
    axes, axis = tuple(d.some(range(x.ndim))), d.axis(x)
    return d.pick(
        lambda: d.pick(jnp.sum, jnp.max, jnp.min)(x, axes),
        lambda: d.pick(jnp.any, jnp.all)(x > 2, axes).astype(x.dtype),
        lambda: d.pick(jnp.argmax, jnp.argmin)(x, axis),
        lambda: lax.reduce(x.astype("int32"), 0, lax.bitwise_xor, axes),
        lambda: d.pick(lax.cumsum, lax.cummax, lax.cummin)(x, axis, d.flip()),
    )()


@step()
def slide(d: Draw, x: Array) -> Array:
    real, sizes = to_real(x), [d.between(1, min(n, 3)) for n in x.shape]
    strides, pads = (
        [d.pick(1, 2) for _ in sizes],
        [(d.between(0, n - 1), d.between(0, n - 1)) for n in sizes],
    )
    if d.flip():
        # The gradient is a select_and_scatter.
        return jax.grad(
            lambda y: lax.reduce_window(y, -jnp.inf, lax.max, sizes, strides, pads).sum()
        )(real)
    spread = [d.pick(1, 1, 2) for _ in sizes]
    return lax.reduce_window(real, 0.0, lax.add, sizes, strides, pads, spread, spread)


@step()
def sort(d: Draw, x: Array) -> Array:
    if d.pick(False, False, True):
        # Only the values: the indices of equal ones are in no stated order.
        axis, select = d.axis(x), d.pick(lax.approx_max_k, lax.approx_min_k)
        return select(to_real(x), d.between(1, x.shape[axis]), axis)[0]
    if d.flip():
        return lax.top_k(x + 0 * abs(x) + 100, d.between(1, x.shape[-1]))[d.pick(0, 1)]
    return lax.sort([d.like(x), x, d.like(x)], d.axis(x), num_keys=d.pick(1, 2))[d.pick(1, 2)]


@step()
def contract(d: Draw, x: Array) -> Array:
    axes = d.some(range(x.ndim))
    cut = d.between(0, len(axes))
    sizes = [x.shape[axis] for axis in axes] + [d.between(1, 3)]
    order = d.order(len(sizes))
    paired = [order.index(i) for i in range(len(axes))]
    numbers = (axes[:cut], paired[:cut]), (axes[cut:], paired[cut:])
    return lax.dot_general(x, d.data([sizes[i] for i in order], x.dtype), numbers)


@step()
def solve(d: Draw, x: Array) -> Array:
    """With ones on its diagonal, a system has a solution in whole numbers."""
    return lax.linalg.triangular_solve(
        d.data([3, 3], "float32"),
        jnp.resize(to_real(x), (3, 3)),
        left_side=d.flip(),
        lower=d.flip(),
        transpose_a=d.flip(),
        unit_diagonal=True,
    )


@step()
def convolve(d: Draw, x: Array) -> Array:
    rank, groups, is_batch = d.between(1, 2), d.pick(1, 1, 2), d.flip()
    image = jnp.resize(to_real(x), (2, 4, *(d.between(3, 5) for _ in range(rank))))
    sizes = 2 * groups, 4 if is_batch else 4 // groups, *(d.between(1, 2) for _ in range(rank))
    kernel = np.random.default_rng(d.between(0, 99)).integers(-3, 4, sizes).astype("float32")
    orders = [d.order(rank + 2) for _ in range(3)]
    strides = [d.pick(1, 2) for _ in range(rank)]
    pads = [(d.between(-1, 2), d.between(1, 2)) for _ in range(rank)]
    spreads, dilations = ([d.pick(1, 1, 2) for _ in range(rank)] for _ in range(2))
    # XLA's CPU convolution reads outside its image for some negative pads.
    if d.is_oracle and min(pads)[0] < 0:
        widths = [(*ends, spread - 1) for ends, spread in zip(pads, spreads, strict=True)]
        image = lax.optimization_barrier(lax.pad(image, 0.0, [(0, 0, 0)] * 2 + widths))
        pads, spreads = [(0, 0)] * rank, [1] * rank
    return lax.conv_general_dilated(
        image.transpose(orders[0]),
        kernel.transpose(orders[1]),
        strides,
        pads,
        spreads,
        dilations,
        lax.ConvDimensionNumbers(*(tuple(map(order.index, range(rank + 2))) for order in orders)),
        *((1, groups) if is_batch else (groups, 1)),
    )


@step(2)
def control(d: Draw, x: Array) -> Array:
    other, count = d.like(x), d.data([])
    return d.pick(
        lambda: lax.switch(count, [jnp.negative, jnp.flip, lambda y: y + other], x),
        lambda: lax.cond(count > 2, lambda: x - other, lambda: x),
        lambda: lax.fori_loop(1, count, lambda i, y: y.at[i % len(x)].add(other[0]), x),
        lambda: lax.fori_loop(0, 3, lambda i, y: y + (i * 1103515245 >> 28).astype(x.dtype), x),
        lambda: lax.while_loop(
            lambda state: state[0] > 1, lambda state: (state[0] // 2, other - state[1]), (count, x)
        )[1],
        lambda: lax.scan(lambda total, row: (total + row, total), other[0], x, reverse=d.flip())[1],
    )()


@step()
def draw_at_random(d: Draw, x: Array) -> Array:
    return x + jax.random.randint(jax.random.key(d.data([])), x.shape, 0, 5).astype(x.dtype)


def across_examples(d: Draw, x: Array, noise: Array) -> Array:
    """Along the first dimension, whose size is symbolic."""
    count, rows = x.shape[0], noise[:, 0]
    return d.pick(
        lambda: x[::-1] + jnp.roll(x, 1, 0),
        lambda: jnp.cumsum(x, 0),
        lambda: jnp.sort(x, 0),
        lambda: jnp.concatenate([x, x[1:]]).reshape(-1),
        lambda: jnp.pad(x, [(count, 1)] + [(0, 0)] * (x.ndim - 1))[::2],
        lambda: x.at[rows].get(mode="fill", fill_value=1),
        lambda: x.at[rows].add(x, mode="drop"),
        lambda: lax.top_k(jnp.concatenate([rows, rows]), count)[1],
        lambda: lax.scan(lambda total, row: (total - row, total), x[0], x)[1],
        lambda: x.max(0) + jnp.arange(count).sum().astype(x.dtype) * (count // 2),
        lambda: lax.dynamic_slice_in_dim(jnp.tile(x, [2] + [1] * (x.ndim - 1)), rows[0], count),
    )()
