"""Operators that move, choose or make elements without computing with them."""

import math

import numpy as np
import onnx

from fuzz.onnx.draw import Draw, Node, Shape, recipe


def replace(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


@recipe("Shape Size")
def shape_of(d: Draw) -> Node:
    bounds = {name: d.maybe(d.between(-5, 5)) for name in ("start", "end")}
    return d.node(d.shape(may_be_empty=True), outputs=[True], **bounds)


@recipe("Constant")
def constant(d: Draw) -> Node:
    plain = {"float32": ("value_float", 0.7), "int64": ("value_int", -3)}.get(d.dtype.name)
    absent = dict.fromkeys(d.schema.attributes)
    if plain and d.has(plain[0]) and d.flip():
        name, value = d.pick(plain, (plain[0] + "s", [plain[1]] * 3))
        return d.node(outputs=[True], **absent | {name: value})
    tensor = onnx.numpy_helper.from_array(d.values(d.pick((), (2, 3), (70,))))
    return d.node(outputs=[True], **absent | {"value": tensor})


@recipe("ConstantOfShape")
def fill(d: Draw) -> Node:
    value = onnx.numpy_helper.from_array(d.values((1,)))
    may_omit = d.dtype == np.float32
    return d.node(list(d.shape(1, may_be_empty=True)), value=d.maybe(value) if may_omit else value)


@recipe("EyeLike")
def eye(d: Draw) -> Node:
    return d.node(d.sizes(2), dtype=d.code("T2"), k=d.maybe(d.between(-3, 3)))


@recipe("Range")
def count(d: Draw) -> Node:
    start, delta = d.real(-9, 9), d.pick(-1, 1) * d.real(1, 3)
    return d.node(start, start + delta * (d.size(-1, 9) + 0.5), delta)


@recipe("OneHot")
def one_hot(d: Draw) -> Node:
    shape, depth = d.shape(1, 3), d.size()
    low = 0 if d.dtype.kind == "u" or d.version < 11 else -depth - 1
    axis = d.maybe(d.axis(len(shape) + 1))
    return d.node(d.integers(shape, low, depth + 2), d.pick(depth, [depth]), (2,), axis=axis)


@recipe("Reshape")
def reshape(d: Draw) -> Node:
    shape = d.shape(1)
    cut = d.between(0, len(shape))
    target = [*shape[:cut], math.prod(shape[cut:]), *[1] * d.flip()]
    keeps_zero = d.maybe(d.pick(0, 1))
    if cut and d.flip() and not (keeps_zero and d.has("allowzero")):
        target[d.between(0, cut - 1)] = 0
    if d.flip():
        target[d.between(0, len(target) - 1)] = -1
    return d.node(shape, target, allowzero=keeps_zero)


@recipe("Flatten")
def flatten(d: Draw) -> Node:
    shape = d.shape(1, may_be_empty=True)
    return d.node(shape, axis=d.pick(None, len(shape), d.axis(len(shape))))


@recipe("Squeeze")
def squeeze(d: Draw) -> Node:
    shape = d.sizes(d.between(1, 4), 2)
    axes = d.axes(len(shape))
    for axis in axes:
        shape = replace(shape, axis, 1)
    return d.node(shape, axes=d.maybe(axes))


@recipe("Unsqueeze")
def unsqueeze(d: Draw) -> Node:
    rank = d.between(1, 5)
    axes = d.axes(rank)
    return d.node(d.sizes(rank - len(axes)), axes=axes)


@recipe("Transpose")
def transpose(d: Draw) -> Node:
    shape = d.shape(1, 5, may_be_empty=True)
    return d.node(shape, perm=d.maybe(d.random.sample(range(len(shape)), len(shape))))


@recipe("Expand")
def expand(d: Draw) -> Node:
    shape = d.shape(1, may_be_empty=True)
    return d.node(d.broadcasting_to(shape), list(d.broadcasting_to(shape)))


@recipe("Tile")
def tile(d: Draw) -> Node:
    shape = d.shape(1, 3)
    return d.node(shape, list(d.sizes(len(shape), 0, 3)))


@recipe("DepthToSpace SpaceToDepth")
def blocks(d: Draw) -> Node:
    (n, c, h, w), block = d.sizes(4, 1, 3), d.between(1, 3)
    deep, wide = (n, c * block**2, h, w), (n, c, h * block, w * block)
    shape = deep if d.name == "DepthToSpace" else wide
    return d.node(shape, blocksize=block, mode=d.pick(None, "DCR", "CRD"))


@recipe("Trilu")
def triangle(d: Draw) -> Node:
    return d.node(d.shape(2), d.maybe(d.size(-4, 4)))


@recipe("Concat")
def concatenate(d: Draw) -> Node:
    shape = d.shape(1)
    axis = d.axis(len(shape))
    return d.node(*(replace(shape, axis, n) for n in d.sizes(d.between(1, 4), 0)), axis=axis)


@recipe("Split")
def split(d: Draw) -> Node:
    shape, parts = d.shape(1), d.between(1, 4)
    axis, lengths = d.maybe(d.axis(len(shape))), d.maybe(list(d.sizes(parts, 0)))
    is_counted = d.has("num_outputs") and not lengths
    total = sum(lengths) if lengths else parts * d.size(2) - (is_counted and d.flip())
    counted = parts if is_counted else None
    shape = replace(shape, axis or 0, total)
    return d.node(shape, split=lengths, axis=axis, num_outputs=counted, outputs=[True] * parts)


@recipe("Slice")
def cut(d: Draw) -> Node:
    shape = d.shape(1, may_be_empty=True)
    axes = d.maybe(d.axes(len(shape)))
    length = len(axes or shape)
    starts, ends = (
        [d.pick(d.between(-7, 7), far) for _ in range(length)] for far in (0, 2**31 - 2)
    )
    steps = d.maybe(d.each(length, 1, 2, 3, -1, -2))
    return d.node(shape, starts=starts, ends=ends, axes=axes, steps=steps)


@recipe("Pad")
def pad(d: Draw) -> Node:
    shape = d.sizes(d.between(1, 4), 3)
    mode = d.pick(None, "constant", "reflect", "edge", *["wrap"] * (d.version >= 19))
    axes = d.maybe(d.axes(len(shape))) if d.has("axes") else None
    amounts = (0, 1, 2, -1) if mode in (None, "constant") else (0, 1, 2)
    pads = d.each(2 * len(axes or shape), *amounts)
    value = d.maybe(d.real(0, 3))
    return d.node(shape, pads=pads, mode=mode, axes=axes, value=value, constant_value=value)


@recipe("CenterCropPad")
def centre(d: Draw) -> Node:
    shape = d.shape(1, 3)
    axes = d.maybe(d.axes(len(shape)))
    return d.node(shape, list(d.sizes(len(axes or shape), 1, 8)), axes=axes)


def indices(d: Draw, shape: Shape, size: int) -> np.ndarray:
    return d.integers(shape, -size if d.opset >= 11 else 0, size)


@recipe("Gather")
def gather(d: Draw) -> Node:
    shape = d.shape(1, 3)
    axis = d.maybe(d.axis(len(shape)))
    return d.node(shape, indices(d, d.shape(0, 2, True), shape[axis or 0]), axis=axis)


@recipe("GatherElements")
def gather_elements(d: Draw) -> Node:
    shape = d.shape(1, 3)
    axis = d.axis(len(shape))
    own = replace(tuple(d.pick(n, d.between(1, n)) for n in shape), axis, d.size())
    return d.node(shape, indices(d, own, shape[axis]), axis=axis)


@recipe("GatherND")
def gather_slices(d: Draw) -> Node:
    shape = d.shape(1)
    batch = d.between(0, len(shape) - 1) if d.has("batch_dims") else 0
    outer, depth = shape[:batch] + d.shape(0, 2), d.between(1, len(shape) - batch)
    positions = np.stack([indices(d, outer, n) for n in shape[batch : batch + depth]], -1)
    return d.node(shape, positions, batch_dims=batch)


def reduction(d: Draw) -> str | None:
    return d.pick(None, "none", "add", "mul", *["max", "min"] * (d.version >= 18))


@recipe("Scatter ScatterElements")
def scatter_elements(d: Draw) -> Node:
    shape = d.shape(1, 3)
    axis, how = d.axis(len(shape)), reduction(d)
    distinct = d.uniform(shape, 0, 1).argsort(axis)
    positions = np.take(distinct, range(d.between(1, shape[axis])), axis)
    if d.has("reduction") and how not in (None, "none"):
        positions = indices(d, positions.shape, shape[axis])
    return d.node(shape, positions, positions.shape, axis=axis, reduction=how)


@recipe("ScatterND")
def scatter_slices(d: Draw) -> Node:
    shape = d.shape(1)
    depth = d.between(1, len(shape))
    places = d.generator().permutation(math.prod(shape[:depth]))[: d.size()]
    positions = np.stack(np.unravel_index(places, shape[:depth]), -1)
    positions -= np.array(shape[:depth]) * d.flip()
    return d.node(shape, positions, (len(places), *shape[depth:]), reduction=reduction(d))


@recipe("TensorScatter")
def update_cache(d: Draw) -> Node:
    shape = d.shape(3)
    axis, mode = d.between(1, len(shape) - 1), d.pick(None, "linear", "circular")
    length = d.between(1, shape[axis])
    starts = d.integers(shape[:1], 0, 9 if mode == "circular" else shape[axis] - length + 1)
    return d.node(shape, replace(shape, axis, length), d.maybe(starts), axis=axis, mode=mode)


@recipe("ReverseSequence")
def reverse_sequences(d: Draw) -> Node:
    shape, time = d.shape(2), d.pick(0, 1)
    lengths = d.integers((shape[1 - time],), 1, shape[time] + 1)
    return d.node(shape, lengths, time_axis=time, batch_axis=1 - time)


@recipe("NonZero")
def non_zero(d: Draw) -> Node:
    return d.node(d.integers(d.shape(1, 3, may_be_empty=True), 0, 2))


@recipe("Compress")
def compress(d: Draw) -> Node:
    shape = d.shape(1, 3)
    axis = d.maybe(d.axis(len(shape)))
    length = math.prod(shape) if axis is None else shape[axis]
    return d.node(shape, (d.pick(length, d.between(1, length)),), axis=axis)


@recipe("TopK")
def top(d: Draw) -> Node:
    shape = d.shape(1, 3)
    axis = d.maybe(d.axis(len(shape)))
    k = d.between(1, shape[-1 if axis is None else axis])
    return d.node(shape, K=[k], k=k, axis=axis, outputs=(True, True))


@recipe("Unique")
def unique(d: Draw) -> Node:
    shape = d.shape(1, 2)
    axis, order = d.maybe(d.axis(len(shape))), d.pick(None, 0, 1)
    return d.node(d.integers(shape, 0, 3), axis=axis, sorted=order, outputs=[True] * 4)
