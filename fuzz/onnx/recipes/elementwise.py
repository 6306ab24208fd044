"""Operators that treat each element by itself."""

import re

import ml_dtypes
import numpy as np

from fuzz.onnx.draw import Draw, Node, recipe
from fuzz.onnx.schemas import is_float


@recipe("Abs BitwiseNot Ceil Floor Identity IsInf IsNaN Neg Not Reciprocal Round Sign Sqrt")
def exact_function(d: Draw) -> Node:
    return d.node(d.extremes(d.shape(may_be_empty=True)))


@recipe("""
    Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh Elu Erf Exp HardSigmoid HardSwish LeakyRelu Log
    Mish Relu Selu Sigmoid Sin Sinh Softplus Softsign Swish Tan Tanh ThresholdedRelu
    com.microsoft.Gelu com.microsoft.QuickGelu""")
def function(d: Draw) -> Node:
    x = d.values(d.shape(may_be_empty=True))
    return d.node(x * d.pick(1, 1, 8) if is_float(d.dtype) else x)


@recipe("Gelu")
def gelu(d: Draw) -> Node:
    return d.node(d.shape(), approximate=d.pick(None, "none", "tanh"))


@recipe("com.microsoft.BiasGelu com.microsoft.FastGelu")
def gelu_with_bias(d: Draw) -> Node:
    shape = d.shape(1)
    return d.node(shape, shape[-1:] if d.name == "BiasGelu" else d.maybe(shape[-1:]))


@recipe("Shrink")
def shrink(d: Draw) -> Node:
    # The bias stays below lambd, so that no unsigned result is negative.
    return d.node(d.shape(), lambd=d.maybe(d.real(0.5, 3)), bias=d.maybe(d.real(0, 0.5)))


@recipe("Clip")
def clip(d: Draw) -> Node:
    low = d.real(0 if d.dtype.kind == "u" else -2, 1)
    return d.node(d.shape(), min=d.maybe(low), max=d.maybe(d.real(0, 3)))


@recipe("Dropout")
def dropout(d: Draw) -> Node:
    ratio = d.maybe(d.pick(0.0, 0.25))
    trains = d.maybe(ratio == 0 and d.flip())
    return d.node(d.shape(), ratio=ratio, training_mode=trains, outputs=(True, d.flip()))


@recipe("""
    Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or Sub
    Xor""")
def binary(d: Draw) -> Node:
    shape = d.shape(may_be_empty=True)
    return d.node(*(d.extremes(d.broadcasting_to(shape)) for _ in "ab"))


@recipe("Div Mod")
def division(d: Draw) -> Node:
    shape = d.shape()
    divisor = d.values(d.broadcasting_to(shape))
    follows_dividend = 1 if is_float(d.dtype) else d.maybe(d.pick(0, 1))
    return d.node(shape, np.where(divisor == 0, 3, divisor), fmod=follows_dividend)


@recipe("Max Mean Min Sum")
def variadic(d: Draw) -> Node:
    shape, count = d.shape(), d.between(1, 4)
    return d.node(*(d.broadcasting_to(shape) if d.version >= 8 else shape for _ in range(count)))


@recipe("Pow")
def power(d: Draw) -> Node:
    shape = d.shape()
    own = d.broadcasting_to(shape)
    if is_float(d.dtype):
        return d.node(d.uniform(shape, 0.1, 3), d.pick(d.uniform(own, 0, 4), d.integers(own, 0, 4)))
    # Squares, so that many powers with a half are whole.
    return d.node(d.integers(shape, 1, 7) ** d.pick(1, 2), d.integers(own, 0, 9) / 2)


@recipe("PRelu")
def parametric_relu(d: Draw) -> Node:
    shape = d.shape(1)
    return d.node(shape, d.broadcasting_to(shape))


@recipe("BitShift")
def shift(d: Draw) -> Node:
    shape = d.shape()
    amounts = d.integers(d.broadcasting_to(shape), 0, 8 * d.dtype.itemsize)
    return d.node(d.extremes(shape), amounts, direction=d.pick("LEFT", "RIGHT"))


@recipe("Where")
def where(d: Draw) -> Node:
    shape = d.shape(may_be_empty=True)
    return d.node(*(d.broadcasting_to(shape) for _ in "cxy"))


@recipe("Cast CastLike")
def cast(d: Draw) -> Node:
    x, target = d.values(d.shape()), d.types["T2"]
    # ONNX leaves out-of-range floats to an integer, and all but positive numbers to E8M0, open.
    if is_float(d.dtype) and target.name.startswith("u") and d.dtype != ml_dtypes.float8_e8m0fnu:
        x = np.abs(x)
    if target == ml_dtypes.float8_e8m0fnu:
        x = d.integers(x.shape, 1, 7)
    if is_float(d.dtype) and "int4" in target.name:
        x = np.clip(x.astype(float), -7, 7)
    if is_float(d.dtype) and "int2" in target.name:
        x = np.clip(x.astype(float), -1, 1)
    mode = d.maybe(d.pick("up", "down", "nearest")) if target == ml_dtypes.float8_e8m0fnu else None
    return d.node(x, target_type=(1,), to=d.code("T2"), round_mode=mode)


@recipe("BitCast")
def reinterpret(d: Draw) -> Node:
    def count_bits(dtype: np.dtype) -> int:
        narrow = re.fullmatch(r"(?:u?int|float)([24])(_.*)?", dtype.name)
        return int(narrow[1]) if narrow else 8 * dtype.itemsize

    if count_bits(d.types["T2"]) != count_bits(d.dtype) or d.types["T2"] == np.bool_:
        bits = count_bits(d.dtype)
        d.types["T2"] = np.dtype(getattr(ml_dtypes if bits < 8 else np, f"uint{bits}"))
    return d.node(d.shape(), to=d.code("T2"))
