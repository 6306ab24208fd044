"""Reductions, scans, normalisations and losses."""

import math

import numpy as np

from fuzz.onnx.draw import Draw, Node, Shape, recipe
from fuzz.onnx.schemas import is_float


@recipe("ReduceL1 ReduceLogSumExp ReduceMax ReduceMin ReduceSum ReduceSumSquare")
def reduce(d: Draw) -> Node:
    shape = d.shape(may_be_empty=is_float(d.dtype))
    return d.node(shape, axes=d.maybe(d.axes(len(shape)) or None))


def draw_large(d: Draw, shape: Shape, share: float) -> np.ndarray:
    """Up to that share of the type's range, or of the integers that ONNX Runtime's f64 holds."""
    largest = 30_000.0 if is_float(d.dtype) else min(np.iinfo(d.dtype).max, 2**40)
    return d.uniform(shape, 1, d.pick(9, largest * share, largest * share))


@recipe("ReduceL2 ReduceLogSum")
def reduce_and_shrink(d: Draw) -> Node:
    """The result fits its type where the sum of the terms may not."""
    shape = d.shape()
    x = draw_large(d, shape, 1 / math.sqrt(6**4) if d.name == "ReduceL2" else 1)
    return d.node(x, axes=d.maybe(d.axes(len(shape)) or None))


@recipe("ReduceMean")
def average(d: Draw) -> Node:
    shape, sign = d.shape(), d.pick(1, 1 if d.dtype.kind == "u" else -1)
    return d.node(draw_large(d, shape, 1) * sign, axes=d.maybe(d.axes(len(shape)) or None))


@recipe("ReduceProd")
def product(d: Draw) -> Node:
    shape = d.shape(0, 2)
    return d.node(d.uniform(shape, 0.7, 2.1), axes=d.maybe(d.axes(len(shape)) or None))


@recipe("ArgMax ArgMin")
def locate(d: Draw) -> Node:
    shape = d.shape(1)
    return d.node(d.integers(shape, 0, 4), axis=d.maybe(d.axis(len(shape))))


@recipe("Hardmax LogSoftmax Softmax")
def softmax(d: Draw) -> Node:
    shape = d.shape(2)
    return d.node(shape, axis=d.maybe(d.axis(len(shape))))


@recipe("CumProd CumSum")
def scan(d: Draw) -> Node:
    shape = d.shape(1, 3)
    return d.node(shape, d.axis(len(shape)))


@recipe("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def normalize_rows(d: Draw) -> Node:
    shape = d.sizes(d.between(1, 4), 2)
    axis = d.maybe(d.axis(len(shape)))
    own = shape[-1 if axis is None else axis :]
    d.types |= {"U": np.dtype(np.float32), "V": d.dtype}
    outputs = [True, *d.each(2, False, d.name == "LayerNormalization")]
    return d.node(shape, own, B=d.maybe(own), axis=axis, outputs=outputs)


@recipe("BatchNormalization")
def normalize_batch(d: Draw) -> Node:
    shape = d.sizes(d.between(2, 4), 2)
    is_spatial, trains = d.flip() or not d.has("spatial"), d.between(0, 3) == 0
    own = shape[1:2] if is_spatial else shape[1:]
    d.types |= dict.fromkeys(("T1", "T2"), d.pick(d.dtype, np.dtype(np.float32)))
    if d.version == 14:
        d.types["U"] = d.dtype
    inputs = [shape, own, own, own, d.uniform(own, 0.1, 2)]
    outputs = [True] * (5 if trains and is_spatial else 1)
    switches = {"spatial": int(is_spatial), "training_mode": int(trains)}
    return d.node(*inputs, outputs=outputs, momentum=d.maybe(d.real(0, 1)), **switches)


@recipe("GroupNormalization InstanceNormalization")
def normalize_groups(d: Draw) -> Node:
    groups = d.between(1, 3)
    shape = (d.size(), groups * d.between(1, 3), *d.sizes(d.between(1, 3), 2))
    return d.node(shape, shape[1:2], shape[1:2], num_groups=groups)


@recipe("MeanVarianceNormalization")
def standardize(d: Draw) -> Node:
    return d.node(d.sizes(4, 3), axes=d.maybe(sorted(axis % 4 for axis in d.axes(4))))


@recipe("LpNormalization")
def normalize_lengths(d: Draw) -> Node:
    shape = d.shape(1)
    return d.node(shape, axis=d.maybe(d.axis(len(shape))), p=d.pick(None, 1, 2))


@recipe("LRN")
def normalize_locally(d: Draw) -> Node:
    return d.node(d.sizes(4), size=d.pick(1, 3, 5))


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d: Draw) -> Node:
    shape = d.sizes(d.between(2, 4), 2)
    labels, ignored = d.integers(shape[:1] + shape[2:], 0, shape[1]), d.maybe(d.pick(1, -100))
    labels.flat[:2] = 0, ignored or 0
    weights = d.maybe(d.uniform(shape[1:2], 0.1, 2))
    how = d.pick(None, "none", "sum", "mean")
    outputs = (True, d.flip())
    return d.node(shape, labels, weights, ignore_index=ignored, reduction=how, outputs=outputs)
