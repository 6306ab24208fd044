"""Puts a node into a model: plainly for the oracles, and as untidily as exporters do for Tercet."""

import random
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fuzz.onnx.draw import Node
from fuzz.onnx.schemas import VENDOR, is_numpy_type, list_types

Dimensions = Sequence[int | str | None]


def declare(name: str, dtype: np.dtype, shape: Dimensions | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def list_inputs(node: Node) -> dict[str, np.ndarray]:
    return {f"x{i}": x for i, x in enumerate(node.inputs) if x is not None}


def list_outputs(node: Node, prefix: str = "y") -> dict[str, np.dtype]:
    return {f"{prefix}{i}": dtype for i, dtype in enumerate(node.outputs) if dtype is not None}


def make_node(node: Node, source: str = "x", target: str = "y") -> onnx.NodeProto:
    domain, _, name = node.operator.rpartition(".")
    inputs = [f"{source}{i}" * (x is not None) for i, x in enumerate(node.inputs)]
    outputs = [f"{target}{i}" * (dtype is not None) for i, dtype in enumerate(node.outputs)]
    return helper.make_node(name, inputs, outputs, "subject", domain=domain, **node.attributes)


def make_model(
    node: Node, steps: Sequence[onnx.NodeProto], shapes: Mapping[str, Dimensions]
) -> onnx.ModelProto:
    """The inputs that have no entry in `shapes` are constants."""
    values = list_inputs(node)
    graph = helper.make_graph(
        steps,
        "graph",
        [declare(name, values[name].dtype, shape) for name, shape in shapes.items()],
        [declare(name, dtype) for name, dtype in list_outputs(node).items()],
        [numpy_helper.from_array(x, name) for name, x in values.items() if name not in shapes],
    )
    versions = {"": node.opset, VENDOR: 1, "ai.onnx.preview": 1, "local": 1}
    opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def make_plain_model(node: Node) -> onnx.ModelProto:
    """Its inputs are those of NumPy's own types."""
    shapes = {name: x.shape for name, x in list_inputs(node).items() if is_numpy_type(x.dtype)}
    return make_model(node, [make_node(node)], shapes)


def are_calls_of_one_model(first: Node, second: Node) -> bool:
    def summarize(node: Node) -> object:
        inputs = [(name, x.dtype, x.ndim) for name, x in list_inputs(node).items()]
        constants = [list_inputs(node).get(f"x{i}", np.zeros(0)).tobytes() for i in node.constants]
        return inputs, constants, node.attributes, list_outputs(node)

    return summarize(first) == summarize(second)


def choose_shapes(
    calls: Sequence[Node], naming: str | None, is_weight: Callable[[], bool]
) -> dict[str, Dimensions]:
    """Chooses the inputs that are given at run time, and how their sizes are declared.

    `naming` is the format of the name of a dimension that changes from call to call.
    """
    shapes: dict[str, Dimensions] = {}
    for name, first in list_inputs(calls[0]).items():
        values = [list_inputs(call)[name] for call in calls]
        is_fixed = all(x.shape == first.shape and x.tobytes() == first.tobytes() for x in values)
        if is_fixed and ((name != "x0" and is_weight()) or int(name[1:]) in calls[0].constants):
            continue
        shapes[name] = [
            sizes[0] if len(set(sizes)) == 1 else naming and naming.format(sizes)
            for sizes in zip(*(x.shape for x in values), strict=True)
        ]
    return shapes


def make_tidy_model(calls: Sequence[Node]) -> onnx.ModelProto:
    return make_model(calls[0], [make_node(calls[0])], choose_shapes(calls, None, lambda: True))


def admits(operator: str, node: Node, dtypes: Sequence[np.dtype]) -> bool:
    schema = onnx.defs.get_schema(operator, node.opset)
    return set(dtypes) <= set(list_types(schema, schema.outputs[0].type_str))


def wrap_in_branch(node: Node, subject: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Both branches compute it, from values of the outer graph."""
    branches = {}
    for name in "then_branch", "else_branch":
        step = onnx.NodeProto()
        step.CopyFrom(subject)
        step.output[:] = [output and name + output for output in subject.output]
        results = [declare(*pair) for pair in list_outputs(node, name + "y").items()]
        branches[name] = helper.make_graph([step], name, [], results)
    return [helper.make_node("If", ["choice"], list(list_outputs(node)), **branches)]


def make_untidy_model(calls: Sequence[Node], rng: random.Random) -> onnx.ModelProto:
    """Means what the plain model does. It may have one more input, the boolean `choice`."""
    naming, share = rng.choice(["{}", "{}", None, "None", "?", "-1"]), rng.choice([0, 0.5, 1])
    node, shapes = calls[0], choose_shapes(calls, naming, lambda: rng.random() < share)
    inputs = list_inputs(node)
    is_relayed = rng.random() < 0.4 and admits("Identity", node, [x.dtype for x in inputs.values()])
    subject = make_node(node, "relayed_x" if is_relayed else "x")
    relays = [helper.make_node("Identity", [x], [f"relayed_{x}"]) for x in inputs if is_relayed]
    place = rng.choice(["graph", "graph", "branch", "function"])
    if place == "branch" and not admits("If", node, list(list_outputs(node).values())):
        place = "graph"

    steps = [subject]
    if place == "branch":
        steps = wrap_in_branch(node, subject)
    arguments, results = [x for x in subject.input if x], list(list_outputs(node))
    if place == "function":
        steps = [helper.make_node("Wrapper", arguments, results, domain="local")]
    # The nodes are unsorted if the relays come last.
    model = make_model(node, rng.choice([relays + steps, steps + relays]), shapes)
    if place == "branch":
        model.graph.input.append(declare("choice", np.dtype(bool), []))
    if place == "function":
        opsets = model.opset_import
        model.functions.append(
            helper.make_function("local", "Wrapper", arguments, results, [subject], opsets)
        )
    # Annotations that an edit of the model has made untrue.
    for name, x in inputs.items():
        if is_relayed:
            stale = [rng.randint(1, 6) for _ in range(rng.choice([x.ndim, 2]))]
            model.graph.value_info.append(declare(f"relayed_{name}", x.dtype, stale))
    return model
