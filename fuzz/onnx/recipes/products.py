"""Matrix products, plain and quantised, and the transforms that are such products."""

import ml_dtypes
import numpy as np

from fuzz.onnx.draw import Draw, Node, Shape, recipe
from fuzz.onnx.recipes.images import window
from fuzz.onnx.recipes.movement import replace
from fuzz.onnx.schemas import is_float

FLOAT = np.dtype(np.float32)


@recipe("MatMul")
def matmul(d: Draw) -> Node:
    batch, (m, k, n) = d.shape(0, 2), d.sizes(3, 1, 9)
    a = d.pick((k,), (m, k), (*d.broadcasting_to(batch), m, k))
    return d.node(a, d.pick((k,), (k, n), (*d.broadcasting_to(batch), k, n)))


@recipe("Gemm")
def gemm(d: Draw) -> Node:
    (m, k, n), (flips_a, flips_b) = d.sizes(3, 1, 9), d.each(2, 0, 1)
    bias = d.broadcasting_to((m, n))
    # Quarters keep an integer's product exact, however it is computed.
    factors = {} if is_float(d.dtype) else {"alpha": d.pick(None, 0.75, 2.0), "beta": d.maybe(1.5)}
    return d.node(
        (k, m) if flips_a else (m, k),
        (n, k) if flips_b else (k, n),
        bias if d.version < 11 else d.maybe(bias),
        outputs=[True],
        transA=flips_a,
        transB=flips_b,
        **factors,
    )


@recipe("Einsum")
def einsum(d: Draw) -> Node:
    equation = d.pick(
        *("ij,jk->ik", "ij,kj", "bij,bjk->bki", "...ij,...jk->...ik", "ii->i", "ij->", "ji"),
        *("i,j->ij", "ij,jk,kb->bi", "bij,ij->b", "...i->..."),
    )
    sizes = dict(zip("bijk.", d.sizes(5, 1, 3), strict=True))
    terms = equation.replace("...", ".").partition("->")[0].split(",")
    shapes = [tuple(sizes[label] for label in term) for term in terms]
    return d.node(*(d.integers(shape, 0, 3) for shape in shapes), equation=equation)


@recipe("com.microsoft.FusedMatMul")
def fused_matmul(d: Draw) -> Node:
    batch, (m, k, n) = d.sizes(2, 1, 3), d.sizes(3)
    factors, switches = [], {}
    for name, sizes in ("A", (m, k)), ("B", (k, n)):
        switches[f"trans{name}"], switches[f"transBatch{name}"] = last, first = d.each(2, 0, 1)
        factor = d.values(batch + sizes).swapaxes(3 - last, 3)
        factors.append(np.moveaxis(factor, 2, 0 if first else 2))
    return d.node(*factors, outputs=[True], **switches)


def scales(d: Draw, shape: Shape) -> np.ndarray:
    return d.uniform(shape, 0.01, 0.2)


@recipe("DequantizeLinear QuantizeLinear")
def quantize(d: Draw) -> Node:
    shape, quantizes = d.shape(2, 3), d.name == "QuantizeLinear"
    axis, block = d.axis(len(shape)), d.pick(2, 4)
    blocks = replace(shape, axis, -(-shape[axis] // block))
    forms = [(), *[(shape[axis],)] * d.has("axis"), *[blocks] * d.has("block_size")]
    form = d.between(0, len(forms) - 1)
    scale_type, zero_type = (formal.type_str for formal in d.schema.inputs[1:])
    result = d.schema.outputs[0].type_str
    if quantizes and d.version >= 23:
        d.types[scale_type] = d.dtype if is_float(d.dtype) else FLOAT
    scale = scales(d, forms[form]) * (1 if is_float(d.types[scale_type]) else 100)
    if d.types[scale_type] == ml_dtypes.float8_e8m0fnu:
        scale = d.values(forms[form], d.types[scale_type])
    # Floats and i32 have a zero point of 0.
    is_centred = is_float(d.types[zero_type]) or d.types[zero_type] == np.int32
    zero = d.values(forms[form], d.types[zero_type]).astype(float) * (not is_centred) + 0
    may_omit = not quantizes or d.has("output_dtype") or d.types[zero_type] == np.uint8
    node = d.node(
        shape if quantizes else d.extremes(shape) if d.dtype.itemsize == 1 else shape,
        scale,
        d.maybe(zero) if may_omit else zero,
        axis=axis,
        block_size=block if form == 2 else None,
        output_dtype=d.code(result),
    )
    # A quotient of 16-bit floats may or may not be rounded to them first.
    node.slack = int(quantizes and d.dtype.itemsize == 2)
    return node


@recipe("DynamicQuantizeLinear")
def quantize_dynamically(d: Draw) -> Node:
    return d.node(d.values(d.shape(1)) + d.pick(0, 5, -5), outputs=[True] * 3)


@recipe("MatMulInteger")
def integer_matmul(d: Draw) -> Node:
    batch, (m, k, n) = d.shape(0, 1), d.sizes(3, 1, 20)
    a, b = d.extremes((*batch, m, k)), d.extremes((k, n), d.types["T2"])
    return d.node(a, b, d.maybe(()), d.pick(None, (), (n,)))


def requantize(d: Draw, a: Shape, b: Shape, columns: Shape, **named: object) -> Node:
    left, right = d.extremes(a), d.extremes(b, d.types["T2"])
    parameters = [scales(d, ()), (), right, scales(d, columns), columns, d.real(1, 9), ()]
    node = d.node(left, *parameters, outputs=[True], **named)
    node.slack = 1
    return node


@recipe("QLinearMatMul")
def quantized_matmul(d: Draw) -> Node:
    batch, (m, k, n) = d.shape(0, 1), d.sizes(3, 1, 20)
    # Nothing else runs a mix of integers and 8-bit floats.
    d.types["T3"] = d.dtype
    if is_float(d.dtype) or is_float(d.types["T2"]):
        d.types["T2"] = d.dtype
    return requantize(d, (*batch, m, k), (k, n), d.pick((), (n,)))


@recipe("ConvInteger QLinearConv")
def quantized_convolution(d: Draw) -> Node:
    rank, groups, channels, filters = d.each(4, 1, 2)
    kernel = d.each(rank, 1, 2, 3)
    x = (d.size(1, 2), groups * channels, *d.sizes(rank, 5, 8))
    w, attributes = (groups * filters, channels, *kernel), window(d, kernel) | {"group": groups}
    if d.name == "ConvInteger":
        factors = d.extremes(x), d.extremes(w, d.types["T2"])
        return d.node(*factors, d.maybe(()), d.maybe(()), outputs=[True], **attributes)
    d.types["T3"] = d.dtype
    node = requantize(d, x, w, d.pick((), w[:1]), B=d.maybe(w[:1]), **attributes)
    if (zero := node.inputs[5]) is not None:
        zero[...] = zero.flat[0]
    return node


@recipe("com.microsoft.DynamicQuantizeMatMul com.microsoft.MatMulIntegerToFloat")
def matmul_to_floats(d: Draw) -> Node:
    a, columns = (*d.sizes(2), 16), d.pick((), (6,))
    return d.node(
        a if d.name == "DynamicQuantizeMatMul" else d.extremes(a),
        d.extremes((16, 6), d.types["T2"]),
        a_scale=scales(d, ()),
        b_scale=scales(d, columns),
        a_zero_point=d.maybe(()),
        b_zero_point=d.maybe(columns),
        bias=d.maybe((6,)),
    )


@recipe("com.microsoft.MatMulNBits")
def block_scaled_matmul(d: Draw) -> Node:
    bits, block, n = d.pick(4, 8), d.pick(16, 32), d.between(1, 9)
    k = block * d.between(1, 3) - d.pick(0, 8)
    blocks = -(-k // block)
    d.types["T3"] = d.pick(np.dtype(np.uint8), d.dtype if bits == 4 else np.dtype(np.uint8))
    packed = d.integers((n, -(-blocks * bits // 8)), 0, 256)
    return d.node(
        (*d.shape(1, 2), k),
        d.integers((n, blocks, block * bits // 8), 0, 256),
        scales(d, (n, blocks)),
        d.maybe(d.uniform((n, blocks), 0, 15) if is_float(d.types["T3"]) else packed),
        bias=d.maybe((n,)),
        K=k,
        N=n,
        bits=bits,
        block_size=block,
        accuracy_level=d.pick(None, 0, 1),
    )


@recipe("com.microsoft.GatherBlockQuantized")
def gather_blocks(d: Draw) -> Node:
    is_packed = d.dtype == np.uint8
    bits = d.pick(4, 8) if is_packed else 4
    gathered, quantized = (0, 1) if is_packed else d.each(2, 0, 1)

    def fill(length: int) -> np.ndarray:
        if is_packed:
            return d.integers((6, -(-length * bits // 8)), 0, 256)
        return np.moveaxis(d.values((length, 6)), 0, quantized)

    node = d.node(
        fill(d.pick(40, 48)),
        d.integers(d.shape(1, 2), -6, 6),
        np.moveaxis(scales(d, (3, 6)), 0, quantized),
        None if is_float(d.dtype) else d.maybe(fill(3)),
        bits=bits,
        block_size=16,
        gather_axis=gathered,
        quantize_axis=quantized,
    )
    node.constants = {0, 2, 3}
    return node


@recipe("DFT")
def fourier_transform(d: Draw) -> Node:
    inverse, is_one_sided = d.each(2, 0, 1)
    parts = 1 + inverse if is_one_sided else d.pick(1, 2)
    length = d.maybe(d.size(4, 9))
    shape, axis = (d.size(1, 2), *d.sizes(2, 2, 8), parts), d.maybe(d.pick(1, 2, -2))
    return d.node(shape, length, axis=axis, inverse=inverse, onesided=is_one_sided)


@recipe("STFT")
def short_time_transform(d: Draw) -> Node:
    length = d.size(2, 8)
    signal = (d.size(1, 2), d.size(9, 25), 1)
    return d.node(signal, d.size(1, 3), d.maybe((length,)), length, onesided=d.pick(None, 0, 1))


@recipe("BlackmanWindow HammingWindow HannWindow")
def taper(d: Draw) -> Node:
    d.types["T2"] = d.pick(*map(np.dtype, (np.float16, np.float32, np.float64, ml_dtypes.bfloat16)))
    return d.node(d.size(2, 40), output_datatype=d.code("T2"))


@recipe("Det")
def determinant(d: Draw) -> Node:
    side = d.size(1, 5)
    return d.node((*d.shape(0, 2), side, side))


@recipe("MelWeightMatrix")
def weigh_bins(d: Draw) -> Node:
    sizes = d.size(1, 12), d.pick(16, 64, 400), 16000
    return d.node(*sizes, d.pick(0, 64), d.pick(4096, 7168), output_datatype=d.code("T3"))
