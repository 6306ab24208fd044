"""Random ONNX models with dynamic shapes, whose results are exact.

A model grows node by node, and ONNX's reference evaluator runs each node at every shape as it is
added. A node that it refuses, or whose values grow too large to be exact, is left out.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 21
CALLS = 3
MAX_ELEMENTS = 20_000
# Whole numbers up to this have exact products and sums in f32.
MAX_VALUE = 64

Values = list[np.ndarray]


@dataclass
class Graph:
    random: random.Random
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    inputs: dict[str, list[int | str | None]] = field(default_factory=dict)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    # Of every tensor, in each call.
    values: dict[str, Values] = field(default_factory=dict)

    def name(self, values: Values) -> str:
        name = f"t{len(self.values)}"
        self.values[name] = values
        return name

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        name = self.name([np.array(value, dtype)] * CALLS)
        self.constants[name] = self.values[name][0]
        return name

    def leaf(
        self, shapes: list[tuple[int, ...]], dtype: Any, least: int = -3, most: int = 3
    ) -> str:
        """An input with a shape for each call or, if they are all alike, perhaps a constant."""
        draw = np.random.default_rng(self.random.getrandbits(32)).integers
        values = [np.asarray(draw(least, most + 1, shape)).astype(dtype) for shape in shapes]
        if len(set(shapes)) == 1 and self.random.random() < 0.5:
            return self.constant(values[0], dtype)
        name = self.name(values)
        self.inputs[name] = [
            sizes[0]
            if len(set(sizes)) == 1 and self.random.random() < 0.8
            else self.random.choice([None, "d" + "_".join(map(str, sizes))])
            for sizes in zip(*shapes, strict=True)
        ]
        return name

    def get_shapes(self, x: str) -> list[tuple[int, ...]]:
        return [value.shape for value in self.values[x]]

    def get_rank(self, x: str) -> int:
        return self.values[x][0].ndim

    def get_dtype(self, x: str) -> np.dtype:
        return self.values[x][0].dtype

    def choose_axis(self, x: str) -> int:
        return self.random.randrange(-self.get_rank(x), self.get_rank(x))

    def choose_axes(self, x: str) -> list[int]:
        rank = self.get_rank(x)
        axes = self.random.sample(range(rank), self.random.randint(1, rank))
        return [axis - rank * self.random.randrange(2) for axis in axes]

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        node = helper.make_node(op, inputs, [f"t{len(self.values)}"], **attributes)
        evaluator = ReferenceEvaluator(node, opsets={"": OPSET})
        values = []
        for call in range(CALLS):
            with np.errstate(all="raise"):
                (value,) = evaluator.run(None, {x: self.values[x][call] for x in inputs if x})
            value = np.asarray(value)
            too_large = value.dtype.kind == "f" and abs(value).max(initial=0) > MAX_VALUE
            if too_large or value.size > MAX_ELEMENTS or value.ndim > 5:
                raise OverflowError(op)
            values.append(value)
        if len({value.ndim for value in values}) > 1:
            raise ValueError(op)
        self.nodes.append(node)
        return self.name(values)

    def cut_before(self, x: str) -> "Graph":
        """The same graph, with `x` as an input."""
        sizes = zip(*self.get_shapes(x), strict=True)
        shape: list[int | str | None] = [s[0] if len(set(s)) == 1 else None for s in sizes]
        nodes = [node for node in self.nodes if node.output[0] != x]
        return replace(self, nodes=nodes, inputs=self.inputs | {x: shape})

    def finish(self, output: str) -> onnx.ModelProto:
        """Has only what `output` needs."""
        needed, nodes = {output}, list[onnx.NodeProto]()
        for node in reversed(self.nodes):
            if node.output[0] in needed:
                needed |= set(node.input)
                nodes.insert(0, node)

        def describe(name: str, shape: list[int | str | None]) -> onnx.ValueInfoProto:
            code = helper.np_dtype_to_tensor_dtype(self.get_dtype(name))
            return helper.make_tensor_value_info(name, code, shape)

        graph = helper.make_graph(
            nodes,
            "random",
            [describe(name, shape) for name, shape in self.inputs.items() if name in needed],
            [describe(output, [None] * self.get_rank(output))],
            [
                numpy_helper.from_array(v, name)
                for name, v in self.constants.items()
                if name in needed
            ],
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10
        )


def add_broadcasting(g: Graph, x: str) -> str:
    # A dimension is kept, is 1, or is 1 in only some calls.
    ones = [g.random.choice([[], [], [0, 1, 2], [1]]) for _ in range(g.get_rank(x))]
    first = g.random.randint(0, len(ones))
    shapes = [
        tuple(1 if call in calls else n for n, calls in zip(shape, ones, strict=True))[first:]
        for call, shape in enumerate(g.get_shapes(x))
    ]
    pair = g.random.sample([x, g.leaf(shapes, g.get_dtype(x))], 2)
    op = g.random.choice(["Add", "Sub", "Mul", "Max", "Min", "Less", "Equal", "GreaterOrEqual"])
    y = g.add(op, *pair)
    return g.add("Where", y, *pair) if g.get_dtype(y).kind == "b" else y


def add_unary(g: Graph, x: str) -> str:
    op = g.random.choice(["Abs", "Neg", "Sign", "Relu", "Cast", "Clip"])
    if op == "Cast":
        return g.add(op, x, to=g.random.choice([1, 6, 7, 11]))
    limits = [g.constant(limit, g.get_dtype(x)) for limit in (-2, 3)] if op == "Clip" else []
    return g.add(op, x, *limits)


def add_reduction(g: Graph, x: str) -> str:
    op = g.random.choice(["ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1", "ArgMax", "CumSum"])
    flag = g.random.randrange
    if op == "CumSum":
        return g.add(op, x, g.constant(g.choose_axis(x)), exclusive=flag(2), reverse=flag(2))
    if op == "ArgMax":
        return g.add(op, x, axis=g.choose_axis(x), keepdims=flag(2), select_last_index=flag(2))
    return g.add(op, x, g.constant(g.choose_axes(x)), keepdims=flag(2))


def add_slice(g: Graph, x: str) -> str:
    axes = g.choose_axes(x)
    steps = [g.random.choice([1, 1, 2, 3, -1, -2]) for _ in axes]
    # NumPy, which the evaluator uses, does not clamp a backward slice's start as ONNX does.
    starts = [g.random.choice([0, 1, 2, -1, 99] + [-3, -99] * (step > 0)) for step in steps]
    ends = [g.random.choice([0, 3, -1, -2, 2**63 - 1, -(2**63)]) for _ in axes]
    return g.add("Slice", x, *map(g.constant, [starts, ends, axes, steps]))


def add_reshape(g: Graph, x: str) -> str:
    op = g.random.choice(["Flatten", "Unsqueeze", "Transpose", "Reshape", "Expand", "Tile"])
    rank = g.get_rank(x)
    if op == "Flatten":
        return g.add(op, x, axis=g.random.randint(0, rank))
    if op == "Unsqueeze":
        return g.add(op, x, g.constant([g.random.randint(-rank - 1, rank)]))
    if op == "Transpose":
        return g.add(op, x, perm=g.random.sample(range(rank), rank))
    if op == "Tile":
        return g.add(op, x, g.constant([g.random.choice([1, 1, 2, 0]) for _ in range(rank)]))
    # The new shape is computed, as exporters have it.
    sizes = g.add("Shape", x)
    if op == "Expand":
        return g.add(op, x, g.add("Concat", g.constant([2]), sizes, axis=0))
    order = g.random.sample(range(rank), rank)
    if g.random.random() < 0.5:
        return g.add(op, x, g.add("Gather", sizes, g.constant(order)), allowzero=1)
    kept = g.add("Gather", sizes, g.constant(order[:1]))
    if any(size == 0 for shape in g.get_shapes(x) for size in shape):
        raise ValueError("-1 would be ambiguous")
    return g.add(op, x, g.add("Concat", g.constant([-1]), kept, axis=0))


def add_pad_or_concat(g: Graph, x: str) -> str:
    if g.random.random() < 0.5:
        return g.add("Concat", x, g.leaf(g.get_shapes(x), g.get_dtype(x)), x, axis=g.choose_axis(x))
    mode = g.random.choice(["constant", "edge", "reflect", "wrap"])
    most = 2 if mode == "constant" else min(2, min(min(shape) for shape in g.get_shapes(x)) - 1)
    pads = [g.random.randint(0, most) for _ in range(2 * g.get_rank(x))]
    return g.add("Pad", x, g.constant(pads), mode=mode)


def add_indexing(g: Graph, x: str) -> str:
    axis = g.choose_axis(x)
    size = min(shape[axis] for shape in g.get_shapes(x))
    op = g.random.choice(["Gather", "GatherElements", "ScatterElements", "ScatterND"])
    reduction = g.random.choice(["none", "add", "max", "min"])
    if op == "Gather":
        shape = tuple(g.random.choices([1, 2, 5], k=g.random.randrange(3)))
        return g.add(op, x, g.leaf([shape] * CALLS, np.int64, -size, size - 1), axis=axis)
    if op == "ScatterND":
        size = min(shape[0] for shape in g.get_shapes(x))
        indices = g.leaf([(4, 1)] * CALLS, np.int64, -size, size - 1)
        # Import needs to know how many dimensions are indexed.
        if indices in g.inputs:
            g.inputs[indices][-1] = 1
        updates = g.leaf([(4, *shape[1:]) for shape in g.get_shapes(x)], g.get_dtype(x))
        return g.add(op, x, indices, updates, reduction=reduction)
    if any(0 in shape for shape in g.get_shapes(x)):
        raise ValueError("the evaluator flattens an empty result")
    indices = g.leaf(g.get_shapes(x), np.int64, -size, size - 1)
    if op == "GatherElements":
        return g.add(op, x, indices, axis=axis)
    updates = g.leaf(g.get_shapes(x), g.get_dtype(x))
    return g.add(op, x, indices, updates, axis=axis, reduction=reduction)


def add_matmul(g: Graph, x: str) -> str:
    tail = g.random.choice([(), (1,), (5,), (17,)])
    first = g.random.randint(0, g.get_rank(x)) if tail else g.get_rank(x)
    shapes = [(*shape[first:-2], shape[-1], *tail) for shape in g.get_shapes(x)]
    return g.add("MatMul", x, g.leaf(shapes, g.get_dtype(x), -1, 1))


def add_convolution(g: Graph, x: str) -> str:
    (channels,) = {shape[1] for shape in g.get_shapes(x)}
    spatial = g.get_rank(x) - 2
    if spatial < 1 or any(0 in shape for shape in g.get_shapes(x)):
        raise ValueError("it is no image")
    group = g.random.choice([1, channels])
    shape = (2 * group, channels // group, *g.random.choices([1, 2, 3], k=spatial))
    y = g.add(
        "Conv",
        g.add("Cast", x, to=1),
        g.leaf([shape] * CALLS, np.float32, -1, 1),
        group=group,
        strides=g.random.choices([1, 2], k=spatial),
        dilations=g.random.choices([1, 1, 2], k=spatial),
        pads=g.random.choices([0, 1, 2], k=2 * spatial),
    )
    if any(0 in shape for shape in g.get_shapes(y)):
        raise ValueError("the window does not fit")
    return y


def add_quantization(g: Graph, x: str) -> str:
    axis = g.choose_axis(x)
    block = g.random.choice([2, 3, 16])
    shapes = [
        tuple(-(-n // block) if i == axis % len(shape) else n for i, n in enumerate(shape))
        for shape in g.get_shapes(x)
    ]
    parameters = g.leaf(shapes, np.float32, 1, 2), g.leaf(shapes, np.int8)
    x = g.add("QuantizeLinear", g.add("Cast", x, to=1), *parameters, axis=axis, block_size=block)
    return g.add("DequantizeLinear", x, *parameters, axis=axis, block_size=block)


STEPS: list[Callable[[Graph, str], str]] = [
    add_broadcasting,
    add_unary,
    add_reduction,
    add_slice,
    add_reshape,
    add_reshape,
    add_pad_or_concat,
    add_indexing,
    add_matmul,
    add_convolution,
    add_quantization,
]


def generate(seed: str) -> tuple[Graph, list[str]]:
    """Gives the graph, and the result of each of its steps."""
    g = Graph(random.Random(seed))
    dims = [
        g.random.choices([0, 1, 1, 2, 3, 4, 5, 7, 9, 16, 17], k=CALLS)
        if g.random.random() < 0.5
        else [g.random.choice([1, 2, 3, 4, 8])] * CALLS
        for _ in range(g.random.randint(1, 4))
    ]
    x = g.leaf(list(zip(*dims, strict=True)), np.float32)
    results: list[str] = []
    while not results or (len(results) < 8 and g.random.random() < 0.85):
        try:
            x = g.random.choice(STEPS)(g, x)
        # The evaluator raises errors of any kind for a node that is not valid at some shape.
        except Exception:
            continue
        results.append(x)
    return g, results
