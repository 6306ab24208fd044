"""Every kind of node on which Tercet sides against ONNX Runtime, and why.

Such a node is not let off. It is held to ONNX's evaluator, or where that cannot tell, to the rule
that the entry states.
"""

import dataclasses
import re
from collections.abc import Callable

import numpy as np
from onnx import helper

from fuzz.onnx.draw import Node
from fuzz.onnx.models import list_inputs
from fuzz.onnx.oracles import (
    Outputs,
    has_dilated_same_padding,
    run_evaluator,
    run_onnxruntime,
    spell_pads,
)
from fuzz.onnx.resize import Resize, sort_axes
from fuzz.onnx.schemas import is_float


@dataclasses.dataclass(frozen=True)
class Deviation:
    operators: str
    applies: Callable[[Node], object]
    why: str
    oracle: Callable[[Node], Outputs] = run_evaluator


def run_with_spelt_pads(node: Node) -> Outputs:
    return run_onnxruntime(spell_pads(node))


def round_to_even(node: Node) -> Outputs:
    return [np.rint(list_inputs(node)["x0"].astype(float)).astype(np.int64)]


def run_as_cast(node: Node) -> Outputs:
    to = helper.np_dtype_to_tensor_dtype(list_inputs(node)["x1"].dtype)
    cast = Node("Cast", node.opset, node.inputs[:1], node.attributes | {"to": to}, node.outputs)
    return run_onnxruntime(cast)


def run_on_reals(node: Node) -> Outputs:
    """Rounding keeps a whole result, such as log(exp(2)), from falling just short."""
    inputs = [list_inputs(node)["x0"].astype(float), *node.inputs[1:]]
    (y,) = run_onnxruntime(dataclasses.replace(node, inputs=inputs, outputs=[np.dtype(float)]))
    return [y.round(10)]


def keep_first_states(node: Node) -> Outputs:
    y, *states = run_onnxruntime(node)
    inputs = list_inputs(node)
    is_empty = (inputs["x4"] == 0).reshape((-1, 1, 1) if node.attributes.get("layout") else (-1, 1))
    return [y, *(np.where(is_empty, inputs.get(f"x{i}", 0), x) for i, x in enumerate(states, 5))]


def run_with_additive_mask(node: Node) -> Outputs:
    """With a causal mask, the evaluator turns each kept place of a boolean one into NaN."""
    arrays, inputs = list_inputs(node), list(node.inputs)
    if "x3" in arrays and arrays["x3"].dtype == bool:
        inputs[3] = np.where(arrays["x3"], 0, -np.inf).astype(arrays["x0"].dtype)
    return run_evaluator(dataclasses.replace(node, inputs=inputs))


def get_shape(node: Node, position: int) -> tuple[int, ...]:
    return list_inputs(node)[f"x{position}"].shape


def dequantize_and_average(node: Node) -> Outputs:
    x, scale, zero, result_scale, result_zero = (
        each.astype(float) for each in list_inputs(node).values()
    )
    mean = np.mean(
        (x - zero) * scale, tuple(node.attributes["axes"]), keepdims=node.attributes["keepdims"]
    )
    limits = np.iinfo(str(node.outputs[0]))
    return [np.clip(np.rint(mean / result_scale) + result_zero, limits.min, limits.max)]


DEVIATIONS = [
    Deviation(
        "Bernoulli",
        lambda node: True,
        "The input is the chance of a 1. ONNX Runtime follows ONNX's function body,"
        " which inverts it.",
    ),
    Deviation(
        "com.microsoft.QLinearReduceMean",
        lambda node: True,
        "ONNX Runtime has its schema, but no kernel.",
        dequantize_and_average,
    ),
    Deviation(
        "AveragePool LpPool MaxPool",
        has_dilated_same_padding,
        "SAME padding keeps the size. ONNX Runtime forgets the dilations, and gives a smaller one.",
        run_with_spelt_pads,
    ),
    Deviation(
        "Resize",
        lambda node: Resize(node).is_decided_by_rounding(),
        "Nearest reads the pixel of the exact coordinate. ONNX Runtime's f32 may miss a boundary.",
        lambda node: [Resize(node).pick_nearest()],
    ),
    Deviation(
        "Resize",
        lambda node: Resize(node).crops_without_resizing(),
        "A region is cut out even where the size stays. ONNX Runtime copies such an axis.",
        lambda node: run_evaluator(Resize(node).give_sizes()),
    ),
    Deviation(
        "Resize",
        lambda node: node.attributes.get("axes", [2, 3]) != [2, 3],
        "Axes may be negative, and in any order. ONNX Runtime forgets that in some of its options.",
        lambda node: run_onnxruntime(sort_axes(node)),
    ),
    Deviation(
        "Cast CastLike",
        lambda node: (
            is_float(list_inputs(node)["x0"].dtype) and re.search("int[24]", str(node.outputs[0]))
        ),
        "ONNX rounds a float to 2 or 4 bits with ties to even."
        " ONNX Runtime rounds them away from 0.",
        round_to_even,
    ),
    Deviation(
        "CastLike",
        lambda node: "round_mode" in node.attributes,
        "CastLike is Cast. ONNX Runtime runs a function body that leaves round_mode out.",
        run_as_cast,
    ),
    Deviation(
        "Dropout",
        lambda node: node.opset < 12 and len(node.outputs) > 1,
        "The mask says what is kept, which is all. Before opset 12, ONNX Runtime gives zeros.",
    ),
    Deviation(
        "ReduceLogSumExp",
        lambda node: not is_float(list_inputs(node)["x0"].dtype),
        "Only the result is truncated. ONNX Runtime truncates each exponential of an integer too.",
        run_on_reals,
    ),
    Deviation(
        "Sign",
        lambda node: list_inputs(node)["x0"].dtype.name in ("float16", "bfloat16"),
        "NaN propagates, as in f32. For 16-bit floats ONNX Runtime gives 0.",
    ),
    Deviation(
        "Attention",
        lambda node: node.attributes.get("is_causal") and get_shape(node, 0)[-2] == 1,
        "ONNX Runtime drops the causal mask for one query, even where several keys are new.",
        run_with_additive_mask,
    ),
    Deviation(
        "DFT",
        lambda node: (
            node.attributes["inverse"] and node.attributes["onesided"] and "x1" in list_inputs(node)
        ),
        "Bins past half of dft_length are cut off, as in NumPy. ONNX Runtime folds them in.",
    ),
    Deviation(
        "GRU LSTM RNN",
        lambda node: 0 in list_inputs(node).get("x4", []),
        "A sequence of no steps keeps its first state, so that it can go on. ONNX Runtime gives 0.",
        keep_first_states,
    ),
]


def find_deviation(node: Node) -> Deviation | None:
    for deviation in DEVIATIONS:
        if node.operator in deviation.operators.split() and deviation.applies(node):
            return deviation
    return None


def run_deviation(node: Node) -> Outputs:
    deviation = find_deviation(node)
    assert deviation
    return deviation.oracle(node)
