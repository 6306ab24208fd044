"""Runs one of ONNX Runtime's operators, and computes parts of them by NumPy."""

from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from conformance.harness.programs import assert_outputs, compile_onnx

# Arrays, or None for those that are left out.
Inputs = Sequence[Any]


def build(
    directory: Path,
    name: str,
    inputs: Inputs,
    outputs: Sequence[str] = ("y",),
    dynamic: Container[tuple[int, int]] = (),
    **attributes: Any,
) -> Callable[[Inputs], list[np.ndarray]]:
    """`inputs` has an example of each, or None. The axes in `dynamic` are so where rank allows."""
    names = [f"x{i}" * (value is not None) for i, value in enumerate(inputs)]
    domain = "" if name == "SimplifiedLayerNormalization" else "com.microsoft"
    present = {key: value for key, value in zip(names, inputs, strict=True) if key}
    weights = [key for key in present if key != "x1"] if name == "GatherBlockQuantized" else []
    graph = helper.make_graph(
        [helper.make_node(name, names, outputs, domain=domain, **attributes)],
        "g",
        [
            helper.make_tensor_value_info(
                key,
                helper.np_dtype_to_tensor_dtype(value.dtype),
                [
                    None if (value.ndim, axis) in dynamic else n
                    for axis, n in enumerate(value.shape)
                ],
            )
            for key, value in present.items()
            if key not in weights
        ],
        [helper.make_empty_tensor_value_info(key) for key in outputs if key],
        [numpy_helper.from_array(present[key], key) for key in weights],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    program = compile_onnx(directory, helper.make_model(graph, opset_imports=opsets, ir_version=10))
    return lambda values: program(
        *(value for key, value in zip(names, values, strict=True) if key and key not in weights)
    )


def check(
    directory: Path,
    name: str,
    inputs: Inputs,
    expected: list[np.ndarray],
    outputs: Sequence[str] = ("y",),
    **attributes: Any,
) -> None:
    results = build(directory, name, inputs, outputs, **attributes)(inputs)
    assert_outputs(results, [value.astype(np.float32) for value in expected])


def fast_gelu(x: np.ndarray) -> np.ndarray:
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


def split(x: np.ndarray, heads: int) -> np.ndarray:
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def merge(x: np.ndarray) -> np.ndarray:
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def rotate(
    x: np.ndarray,
    positions: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
    is_interleaved: bool,
) -> np.ndarray:
    pairs = cosines.shape[1]
    first = np.arange(pairs) * (1 + is_interleaved)
    second = first + (1 if is_interleaved else pairs)
    turned = (x[..., first] + 1j * x[..., second]) * (cosines + 1j * sines)[positions][:, None]
    y = x.copy()
    y[..., first], y[..., second] = turned.real, turned.imag
    return y


def attend(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, change: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    powers = np.exp(change(q.astype(float) @ k.swapaxes(2, 3) / q.shape[3] ** 0.5))
    return merge(powers / powers.sum(-1, keepdims=True) @ v)


def rms(x: np.ndarray, epsilon: float) -> np.ndarray:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)
