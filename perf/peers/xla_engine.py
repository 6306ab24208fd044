"""XLA, through JAX. It reads no ONNX, so the operators that the suite uses are traced here."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax import lax
from onnx import helper, numpy_helper

from perf.peers.engines import Inputs

# What is known while tracing is a NumPy array, so that it can be a shape.
Array = Any


def pick(*arrays: Array) -> Any:
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def pair(pads: list[int]) -> list[tuple[int, int]]:
    return list(zip(pads[:2], pads[2:], strict=True))


def conv(x: Array, w: Array, bias: Array, **attributes: Any) -> Array:
    strides, pads = attributes["strides"], pair(attributes["pads"])
    return lax.conv_general_dilated(x, w, strides, pads) + bias[:, None, None]


def max_pool(x: Array, **attributes: Any) -> Array:
    window, strides = ([1, 1, *attributes[name]] for name in ("kernel_shape", "strides"))
    pads = [(0, 0), (0, 0), *pair(attributes["pads"])]
    return lax.reduce_window(x, -np.inf, lax.max, window, strides, pads)


def matmul_nbits(a: Array, b: Array, scales: Array, *, bits: int, **_: int) -> Array:
    levels = jnp.stack([b & 15, b >> 4], -1).reshape(*b.shape[:2], -1) if bits == 4 else b
    weight = (levels.astype(np.float32) - 2 ** (bits - 1)) * scales[..., None]
    return a @ weight.reshape(len(b), -1).T


def dequantize(x: Array, scales: Array, *, axis: int, block_size: int, **_: int) -> Array:
    return x.astype(np.float32) * scales.astype(np.float32).repeat(block_size, axis)


def take_slice(x: Array, starts: Array, ends: Array, axes: Array, steps: Array = (1,)) -> Array:
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


OPERATORS: dict[str, Callable[..., Array]] = {
    "Add": lambda x, y: x + y,
    "Cast": lambda x, to: x.astype(helper.tensor_dtype_to_np_dtype(to)),
    "Concat": lambda *parts, axis: pick(*parts).concatenate(parts, axis),
    "Constant": lambda value: numpy_helper.to_array(value),
    "Conv": conv,
    "DequantizeLinear": dequantize,
    "Div": lambda x, y: x / y,
    "Erf": lax.erf,
    "Flatten": lambda x, axis: x.reshape(np.prod(x.shape[:axis]), -1),
    "Gather": lambda x, at, axis=0: pick(x, at).take(x, at, axis),
    "Gemm": lambda a, b, c, transB, **_: a @ (b.T if transB else b) + c,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdims=True),
    "Identity": lambda x: x,
    "LayerNormalization": lambda x, gain, bias: jax.nn.standardize(x) * gain + bias,
    "MatMul": jnp.matmul,
    "MatMulNBits": matmul_nbits,
    "MaxPool": max_pool,
    "Mul": lambda x, y: x * y,
    "Pow": lambda x, power: x ** int(power),
    "ReduceMean": lambda x, axes: x.mean(tuple(axes), keepdims=True),
    "Relu": jax.nn.relu,
    "Reshape": lambda x, shape: x.reshape(shape),
    "ScatterND": lambda x, at, updates: x.at[tuple(at.T)].set(updates),
    "Shape": lambda x: np.array(x.shape),
    "Slice": take_slice,
    "Softmax": lambda x, axis=-1: jax.nn.softmax(x, axis),
    "Sqrt": jnp.sqrt,
    "Sub": lambda x, y: x - y,
    "Transpose": lambda x, perm: x.transpose(perm),
    "Unsqueeze": lambda x, axes: reduce(pick(x).expand_dims, axes, x),
}


def trace(graph: onnx.GraphProto, values: dict[str, Array]) -> list[Array]:
    for node in graph.node:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        operands = [values[name] for name in node.input]
        values[node.output[0]] = OPERATORS[node.op_type](*operands, **attributes)
    return [values[output.name] for output in graph.output]


class Xla:
    """It compiles for each shape, and has a thread for each CPU that the process may use."""

    def __init__(self, model: Path, *, donates: bool) -> None:
        graph = onnx.load(model).graph
        if missing := {node.op_type for node in graph.node} - set(OPERATORS):
            raise RuntimeError(f"{', '.join(missing)} is not traced")
        weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.weights = jax.device_put({n: w for n, w in weights.items() if w.size > 8})
        self.names, self.donates = [each.name for each in graph.input], donates

        def apply(large: Inputs, *inputs: Array) -> list[Array]:
            return trace(graph, weights | large | dict(zip(self.names, inputs, strict=True)))

        self.function = jax.jit(apply, donate_argnums=[1] * donates)

    def prepare(self, inputs: Inputs) -> Callable[[], list[Array]]:
        arguments = [jnp.array(inputs[name]) for name in self.names]

        def call() -> list[Array]:
            results = jax.block_until_ready(self.function(self.weights, *arguments))
            if self.donates:
                arguments[0] = results[0]
            return results

        return call

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        return [np.array(result) for result in self.prepare(inputs)()]
