"""What ONNX Runtime's quantisers write."""

from typing import Any

import numpy as np

from fuzz.onnx.draw import Draw, Node, Shape, recipe
from fuzz.onnx.recipes.attention import padding
from fuzz.onnx.recipes.products import scales


def quantized(d: Draw, shape: Shape) -> list[np.ndarray]:
    """Elements, their scale and their zero point."""
    return [d.extremes(shape), scales(d, ()).astype(np.float32), d.values(())]


def finish(d: Draw, *inputs: object, scale: float | None = None, **named: Any) -> Node:
    node = d.node(*inputs, scale or scales(d, ()), (), **named)
    node.slack = 1
    return node


@recipe("com.microsoft.QLinearAdd com.microsoft.QLinearMul")
def combine(d: Draw) -> Node:
    shape = d.shape(1)
    return finish(d, *quantized(d, shape), *quantized(d, d.broadcasting_to(shape)), scale=0.4)


@recipe("com.microsoft.QLinearLeakyRelu com.microsoft.QLinearSigmoid")
def activate(d: Draw) -> Node:
    return finish(d, *quantized(d, d.shape(1)))


@recipe("com.microsoft.QLinearSoftmax")
def softmax(d: Draw) -> Node:
    shape = d.shape(2)
    zero = np.iinfo(d.dtype).min
    node = d.node(
        *quantized(d, shape), 1 / 256, zero, axis=d.axis(len(shape)), opset=d.pick(11, 13)
    )
    node.slack = 1
    return node


@recipe("com.microsoft.QLinearReduceMean")
def average(d: Draw) -> Node:
    shape = d.shape(2)
    return finish(d, *quantized(d, shape), axes=d.axes(len(shape)), keepdims=d.pick(0, 1))


@recipe("com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool")
def pool(d: Draw) -> Node:
    rank = d.between(1, 2)
    return finish(
        d,
        *quantized(d, (d.size(1, 2), *d.sizes(rank + 1, 3, 6))),
        channels_last=d.pick(0, 1),
        kernel_shape=d.each(rank, 2, 3),
        pads=d.maybe(d.each(2 * rank, 0, 1)),
        strides=d.maybe(d.each(rank, 1, 2)),
    )


@recipe("com.microsoft.QLinearWhere")
def where(d: Draw) -> Node:
    shape = d.shape(1)
    return finish(d, shape, *quantized(d, shape), *quantized(d, d.broadcasting_to(shape)))


@recipe("com.microsoft.QLinearConcat")
def concatenate(d: Draw) -> Node:
    rest = d.shape(0, 2)
    node = d.node(scales(d, ()), (), axis=0)
    node.inputs += [x for _ in range(d.between(1, 3)) for x in quantized(d, (d.size(), *rest))]
    node.slack = 1
    return node


@recipe("com.microsoft.QLinearConv")
def convolve(d: Draw) -> Node:
    d.types["T2"] = d.types["T3"] = d.dtype
    is_last, image = d.flip(), d.sizes(2, 4, 6)
    x = (1, *image, 3) if is_last else (1, 3, *image)
    return finish(
        d,
        *quantized(d, x),
        *quantized(d, (2, 3, 3, 2)),
        scale=9,
        channels_last=int(is_last),
        auto_pad=None,
    )


@recipe("com.microsoft.QGemm")
def gemm(d: Draw) -> Node:
    (m, k, n), flips, is_real = d.sizes(3, 1, 20), d.each(2, 0, 1), d.flip()
    d.types["TB"] = d.types["TYZ"] = d.dtype
    d.types["TY"] = np.dtype(np.float32) if is_real else d.dtype
    columns = d.pick((), (n,))
    node = d.node(
        *quantized(d, (k, m) if flips[0] else (m, k)),
        (n, k) if flips[1] else (k, n),
        scales(d, columns),
        columns,
        d.pick(None, (n,), (m, n)),
        *(() if is_real else (d.real(1, 9), ())),
        transA=flips[0],
        transB=flips[1],
    )
    node.slack = int(not is_real)
    return node


@recipe("com.microsoft.DequantizeLinear com.microsoft.QuantizeLinear")
def convert(d: Draw) -> Node:
    shape = d.shape(2, 3)
    axis, is_per_axis = d.axis(len(shape)), d.flip()
    form = (shape[axis],) * is_per_axis
    zero = np.zeros(form) if d.dtype == np.int32 else form
    node = d.node(shape, scales(d, form), zero, axis=axis if is_per_axis else None)
    node.slack = int(d.dtype == np.float16)
    return node


@recipe("com.microsoft.QAttention")
def attend(d: Draw) -> Node:
    (batch, tokens), heads, past = d.sizes(2, 1, 3), d.pick(1, 3), d.pick(0, 2)
    width = 3 * heads * 4
    return d.node(
        (batch, tokens, 5),
        (5, width),
        (width,),
        scales(d, ()),
        scales(d, d.pick((), (width,))),
        padding(d, batch, tokens, past + tokens),
        (),
        (),
        (2, batch, heads, past, 4) if past else None,
        do_rotary=None,
        mask_filter_value=None,
        num_heads=heads,
        past_present_share_buffer=None,
        unidirectional=d.pick(None, 0, 1),
        outputs=(True, past > 0),
    )


@recipe("com.microsoft.QEmbedLayerNormalization")
def embed(d: Draw) -> Node:
    shape = d.sizes(2, 1, 4)
    words, segments, mask = (d.integers(shape, 0, n) for n in (9, 2, 2))
    tables = (9, 8), (5, 8), (2, 8), (8,), (8,)
    parameters = *(scales(d, ()) for _ in tables), *(() for _ in tables)
    return d.node(words, segments, *tables, mask, *parameters, outputs=(True, True))


@recipe("com.microsoft.DynamicQuantizeLSTM")
def recur(d: Draw) -> Node:
    """One step from values that 8 bits round with no tie, where engines may part."""
    direction, ways = d.pick(("forward", 1), ("bidirectional", 2))
    batch, hidden = d.size(1, 3), d.between(1, 5)
    form = d.pick((ways,), (ways, 4 * hidden))
    zero = np.zeros(form) + (d.dtype == np.uint8) * 3
    return d.node(
        np.take([0, 2, 7], d.integers((1, batch, 4), 0, 2)) / 8,
        (ways, 4, 4 * hidden),
        (ways, hidden, 4 * hidden),
        d.maybe((ways, 8 * hidden)),
        None,
        np.take([0, -2, -7], d.integers((ways, batch, hidden), 0, 2)) / 8,
        d.maybe((ways, batch, hidden)),
        None,
        *(scales(d, form), zero, scales(d, form), zero),
        direction=direction,
        hidden_size=hidden,
        outputs=[True] * 3,
    )
