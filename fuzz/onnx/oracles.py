"""What a node gives by ONNX Runtime and by ONNX's evaluator, neither of which shares our import."""

import dataclasses
import itertools
import multiprocessing
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

# After onnx, which brings the newer C++ library.
import onnxruntime  # isort: skip

from fuzz.onnx.draw import Node
from fuzz.onnx.models import list_inputs, list_outputs, make_plain_model
from fuzz.onnx.schemas import is_float, is_numpy_type

Outputs = list[np.ndarray]

# Operators whose meaning depends on the element type by more than its rounding.
TYPED = {
    *("BitCast", "Cast", "CastLike", "Constant", "ConstantOfShape", "EyeLike", "If", "Loop"),
    *("QuantizeLinear", "Scan"),
}


# The position of each byte factor of an integer product, and of its zero point.
ZERO_POINTS = {
    "ConvInteger": {0: 2, 1: 3},
    "MatMulInteger": {0: 2, 1: 3},
    "com.microsoft.DynamicQuantizeMatMul": {1: 3},
    "com.microsoft.MatMulIntegerToFloat": {0: 4, 1: 5},
    "com.microsoft.QAttention": {0: 6, 1: 7},
}


class NoAnswer(Exception):
    """The oracle cannot run the node."""


def run_session(node: Node) -> Outputs:
    model = make_plain_model(node)
    # Its Python interface has only NumPy's own types.
    for output, dtype in zip(model.graph.output, list_outputs(node).values(), strict=True):
        if not is_numpy_type(dtype):
            to = output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
            model.graph.node.append(
                onnx.helper.make_node("Cast", [output.name], [f"wide_{output.name}"], to=to)
            )
            output.name = f"wide_{output.name}"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Its sums of two byte products otherwise saturate on a CPU without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {x.name: list_inputs(node)[x.name] for x in model.graph.input})


def list_carriers(node: Node) -> Iterator[Node]:
    """The node, and then the same in types for which ONNX Runtime may have a kernel."""
    yield node
    if node.operator in TYPED:
        return
    own = {x.dtype for x in node.inputs[:1] if x is not None} | {node.outputs[0]}
    if node.operator == "OneHot":
        own |= {x.dtype for x in list_inputs(node).values()}
    for integer in None, np.int64, np.int32, np.float64, np.float32:

        def carry(dtype: np.dtype, integer: type | None = integer) -> np.dtype:
            if is_float(dtype):
                return np.dtype(np.float32)
            return np.dtype(integer) if integer and dtype in own else dtype

        yield dataclasses.replace(
            node,
            inputs=[None if x is None else x.astype(carry(x.dtype)) for x in node.inputs],
            outputs=[None if dtype is None else carry(dtype) for dtype in node.outputs],
        )


def run_time_first(node: Node) -> Outputs:
    """Runs a recurrent layer whose batch comes first."""
    inputs = [
        x.swapaxes(0, 1).copy() if x is not None and i in (0, 5, 6) else x
        for i, x in enumerate(node.inputs)
    ]
    plain = dataclasses.replace(node, inputs=inputs, attributes=node.attributes | {"layout": 0})
    return [np.moveaxis(y, -2, 0) for y in run_onnxruntime(plain)]


def spell_pads(node: Node) -> Node:
    """Puts the pads that ONNX defines for SAME_UPPER or SAME_LOWER in their place."""
    attributes, image = dict(node.attributes), list_inputs(node)["x0"].shape[2:]
    is_lower = attributes.pop("auto_pad") == "SAME_LOWER"
    strides, dilations = (
        attributes.get(name, [1] * len(image)) for name in ("strides", "dilations")
    )
    spans = (np.array(attributes["kernel_shape"]) - 1) * dilations + 1
    totals = np.maximum(spans - 1 - (np.array(image) - 1) % strides, 0)
    before = (totals + is_lower) // 2
    attributes["pads"] = [*before.tolist(), *(totals - before).tolist()]
    return dataclasses.replace(node, attributes=attributes)


def match_signs(node: Node) -> Node:
    """Moves the unsigned weights of a signed input, and their zero point, down by 128."""
    inputs = list_inputs(node)
    if (inputs["x0"].dtype, inputs["x3"].dtype) != (np.int8, np.uint8):
        return node
    moved = [
        np.asarray(x ^ np.uint8(128)).view(np.int8) if x is not None and i in (3, 5) else x
        for i, x in enumerate(node.inputs)
    ]
    return dataclasses.replace(node, inputs=moved)


def drop_signs(node: Node) -> Node:
    """Moves signed factors up by 128, as without VNNI only unsigned ones never saturate."""
    inputs = list(node.inputs)
    for factor, zero in ZERO_POINTS[node.operator].items():
        if list_inputs(node)[f"x{factor}"].dtype != np.int8:
            continue
        inputs += [None] * (zero + 1 - len(inputs))
        for i in factor, zero:
            signed = list_inputs(node).get(f"x{i}", np.zeros((), np.int8))
            inputs[i] = np.asarray(signed.view(np.uint8) ^ np.uint8(128))
    return dataclasses.replace(node, inputs=inputs)


def has_dilated_same_padding(node: Node) -> bool:
    is_same = "SAME" in node.attributes.get("auto_pad", "") and "kernel_shape" in node.attributes
    return is_same and max(node.attributes.get("dilations", [1])) > 1


def run_onnxruntime(node: Node) -> Outputs:
    """Restates the forms that it refuses, where an equal one is at hand."""
    if "Conv" in node.operator and has_dilated_same_padding(node):
        node = spell_pads(node)
    if node.operator.startswith("QLinear"):
        node = match_signs(node)
    if node.operator in ZERO_POINTS:
        node = drop_signs(node)
    if node.attributes.get("layout"):
        return run_time_first(node)
    errors = []
    # It lacks some of the versions after opset 21, which only add types.
    for opset, carrier in itertools.product(
        dict.fromkeys([node.opset, min(node.opset, 21)]), list_carriers(node)
    ):
        try:
            return run_session(dataclasses.replace(carrier, opset=opset))
        except Exception as error:  # Its errors have no narrower base.
            errors.append(str(error))
    raise NoAnswer(errors[0])


def run_evaluator(node: Node) -> Outputs:
    """It sums 16-bit floats in their own type, so it gets them as f32."""
    # Its convolutions miscount SAME pads, and its Resize takes no negative axis.
    if "SAME" in node.attributes.get("auto_pad", "") and "kernel_shape" in node.attributes:
        node = spell_pads(node)
    if node.operator == "Resize" and "axes" in node.attributes:
        axes = [axis % list_inputs(node)["x0"].ndim for axis in node.attributes["axes"]]
        node = dataclasses.replace(node, attributes=node.attributes | {"axes": axes})
    if node.operator not in TYPED:
        wide = list(list_carriers(node))[1]
        node = node if any(x.dtype == np.float64 for x in list_inputs(node).values()) else wide
    model = make_plain_model(node)
    try:
        inputs = {x.name: list_inputs(node)[x.name] for x in model.graph.input}
        return list(ReferenceEvaluator(model).run(None, inputs))
    except Exception as error:  # It raises whatever NumPy does.
        raise NoAnswer(repr(error)) from None


def run_quietly(oracle: Callable[[Node], Outputs], node: Node) -> Outputs:
    onnxruntime.set_default_logger_severity(4)
    with warnings.catch_warnings(action="ignore"):
        outputs, dtypes = oracle(node), list_outputs(node).values()
        return [np.asarray(y).astype(dtype) for y, dtype in zip(outputs, dtypes, strict=False)]


class Oracles:
    """Asks in another process, since an odd node may crash ONNX Runtime."""

    def __init__(self) -> None:
        self.pool = self.start()

    @staticmethod
    def start() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))

    def ask(self, oracle: Callable[[Node], Outputs], node: Node) -> Outputs:
        try:
            return self.pool.submit(run_quietly, oracle, node).result()
        except BrokenProcessPool:
            self.pool = self.start()
            raise NoAnswer("it crashed") from None
