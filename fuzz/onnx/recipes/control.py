"""Branches, loops and recurrent layers."""

import numpy as np
import onnx
from onnx import helper

from fuzz.onnx.draw import Draw, Node, recipe
from fuzz.onnx.models import declare
from fuzz.onnx.schemas import is_numpy_type


def combine(d: Draw, left: str, right: str, output: str) -> onnx.NodeProto:
    """A step of a body. Types that Sub may lack are passed on."""
    if d.dtype in (np.float32, np.float64):
        return helper.make_node("Sub", [left, right], [output])
    return helper.make_node("Identity", [right], [output])


@recipe("If")
def branch(d: Draw) -> Node:
    branches = {}
    for name in "then_branch", "else_branch":
        value = onnx.numpy_helper.from_array(d.values((2, d.between(1, 3))))
        step = helper.make_node("Constant", [], [name], value=value)
        branches[name] = helper.make_graph([step], name, [], [declare(name, d.dtype)])
    return d.node(d.size(0, 1), outputs=[True], **branches)


@recipe("Loop")
def loop(d: Draw) -> Node:
    # Only the evaluator loops over the narrowest types, and it can stack only vectors.
    flag, shape = np.dtype(bool), d.shape(0, 2) if is_numpy_type(d.dtype) else d.sizes(1)
    steps = [helper.make_node("Identity", ["goes"], ["still"])]
    steps += [combine(d, "a", "b", "c"), combine(d, "b", "a", "d"), combine(d, "c", "a", "item")]
    inputs = [declare("i", np.dtype(np.int64), []), declare("goes", flag, [])]
    body = helper.make_graph(
        steps,
        "body",
        inputs + [declare(name, d.dtype) for name in "ab"],
        [declare("still", flag, [])] + [declare(name, d.dtype) for name in ("c", "d", "item")],
    )
    return d.node(d.size(1, 4), d.maybe(True), shape, shape, body=body, outputs=[True] * 3)


@recipe("Scan")
def scan(d: Draw) -> Node:
    shape, length = d.sizes(2), d.size()
    steps = [combine(d, "state", "item", "next"), combine(d, "item", "state", "result")]
    inputs, outputs = (
        [declare(name, d.dtype, [None, None]) for name in names]
        for names in (("state", "item"), ("next", "result"))
    )
    shared = {"body": helper.make_graph(steps, "body", inputs, outputs), "num_scan_inputs": 1}
    backward = d.maybe([d.pick(0, 1)])
    if d.version == 8:
        batch = d.size(1, 3)
        lengths = d.maybe(d.integers((batch,), 1, length + 1))
        sequences = (batch, *shape), (batch, length, *shape)
        return d.node(lengths, *sequences, directions=backward, outputs=[True] * 2, **shared)
    axis = d.between(0, 2)
    return d.node(
        shape,
        (*shape[:axis], length, *shape[axis:]),
        scan_input_axes=[d.signed(axis, 3)],
        scan_input_directions=backward,
        scan_output_axes=d.maybe([d.axis(3)]),
        scan_output_directions=d.maybe([d.pick(0, 1)]),
        outputs=[True] * 2,
        **shared,
    )


@recipe("GRU LSTM RNN")
def recurrence(d: Draw) -> Node:
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.name]
    direction, ways = d.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    (steps, batch), hidden = d.sizes(2, 1, 4), d.between(1, 5)
    layout = d.pick(0, 0, 0, 1) if d.has("layout") else 0
    state = (batch, ways, hidden) if layout else (ways, batch, hidden)
    named = d.maybe(d.each(functions * ways, "Tanh", "Sigmoid", "Softsign"))
    return d.node(
        (batch, steps, 4) if layout else (steps, batch, 4),
        *(d.uniform((ways, gates * hidden, width), -0.7, 0.7) for width in (4, hidden)),
        d.maybe((ways, 2 * gates * hidden)),
        d.maybe(d.integers((batch,), 0, steps + 1)),
        d.maybe(state),
        initial_c=d.maybe(state),
        P=d.maybe((ways, 3 * hidden)),
        activations=named,
        direction=direction,
        hidden_size=hidden,
        layout=layout,
        outputs=[True] * 3,
    )


@recipe("OptionalGetElement OptionalHasElement")
def unwrap(d: Draw) -> Node:
    d.types[d.schema.outputs[0].type_str] = np.dtype(bool) if "Has" in d.name else d.dtype
    return d.node(d.shape())
