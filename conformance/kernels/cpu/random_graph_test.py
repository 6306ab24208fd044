"""Seeded graphs of dynamic shape against NumPy, with random optimisations off."""

import os
import random

import numpy as np
import pytest
from onnx.helper import make_node

from conformance.kernels.cpu.programs import assert_same, make_model, whole

OPTIMISATIONS = [
    "alignment", "attention", "buffer-reuse", "channels-last", "constant-folding", "fusion",
    "in-place", "split-reduction", "tiled-contraction", "vectorization", "weight-packing",
]  # fmt: skip
SAMPLES = [{"a": 5, "b": 37}, {"a": 1, "b": 1}, {"a": 67, "b": 8}, {"a": 0, "b": 3}]


class Graph:
    """Grows an ONNX graph, and beside it each value's array at each of the samples."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes, self.weights, self.inputs, self.values = [], {}, {}, {}
        for _ in range(2):
            self.add_input(self.random.sample(["a", "b", 1, 3, 8, 40], self.random.randint(1, 3)))

    def add_input(self, dims):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = dims
        self.values[name] = [whole(*(sample.get(d, d) for d in dims)) for sample in SAMPLES]
        return name

    def constant(self, value):
        name = f"c{len(self.weights)}"
        self.weights[name] = np.asarray(value)
        return name

    def shapes(self, name):
        return [array.shape for array in self.values[name]]

    def add(self, op, inputs, function, **attributes):
        """Adds the node if it is valid, small and exact at every sample."""
        arrays = [self.values.get(name) or [self.weights[name]] * len(SAMPLES) for name in inputs]
        try:
            results = [np.asarray(function(*operands)) for operands in zip(*arrays, strict=True)]
        except (ValueError, IndexError):
            return None
        if any(r.size > 300_000 or r.ndim > 5 or abs(r).max(initial=0) > 500 for r in results):
            return None
        name = f"v{len(self.nodes)}"
        self.nodes.append(make_node(op, inputs, [name], **attributes))
        self.values[name] = results
        return name

    def pick(self):
        return self.random.choice(list(self.values)[-self.random.choice([1, 2, 4, 99]) :])

    def grow(self):
        choose, x, y = self.random.choice, self.pick(), self.pick()
        rank = self.values[x][0].ndim
        axis = self.random.randrange(rank) if rank else 0
        last = self.random.random() < 0.5 and rank > 0
        kind = choose(range(14))
        if kind <= 2 or rank == 0:
            op, function = choose([("Add", np.add), ("Sub", np.subtract), ("Max", np.maximum)])
            if self.values[y][0].size * self.values[x][0].size < 1e6:
                self.add(op, [x, y], function)
        elif kind == 3:
            op, function = choose([("Neg", np.negative), ("Abs", abs), ("Sign", np.sign)])
            self.add(op, [x], function)
        elif kind <= 5:
            axes = (rank - 1,) if last else tuple({axis, self.random.randrange(rank)})
            keep = choose([0, 1, 1])
            op, function = choose([("ReduceSum", np.sum), ("ReduceMax", np.max)])
            reduced = self.add(
                op,
                [x, self.constant(axes)],
                lambda v, _: function(v, axes, keepdims=bool(keep)),
                keepdims=keep,
            )
            if reduced and keep:
                self.add("Sub", [x, reduced], np.subtract)
        elif kind == 6:
            order = self.random.sample(range(rank), rank)
            self.add("Transpose", [x], lambda v: v.transpose(order), perm=order)
        elif kind == 7:
            start, end, step = choose([(1, 999, 1), (0, -1, 1), (1, 999, 2), (-1, -999, -1)])
            index = (slice(None),) * axis + (slice(start, end, step),)
            operands = [self.constant([number]) for number in (start, end, axis, step)]
            self.add("Slice", [x, *operands], lambda v, *_: v[index])
        elif kind == 8:
            pads = np.array([[choose([0, 0, 1, 3]) for _ in range(rank)] for _ in range(2)])
            self.add("Pad", [x, self.constant(pads.ravel())], lambda v, _: np.pad(v, pads.T))
        elif kind == 9:
            parts = [x, choose([x, y]), x][: choose([2, 3])]
            self.add("Concat", parts, lambda *v: np.concatenate(v, axis), axis=axis)
        elif kind == 10:
            sizes = lambda v: (np.prod(v.shape[:axis], dtype=int), np.prod(v.shape[axis:]))  # noqa: E731
            self.add("Flatten", [x], lambda v: v.reshape(sizes(v)), axis=axis)
        elif kind == 11:
            self.add("Unsqueeze", [x, self.constant([axis])], lambda v, _: np.expand_dims(v, axis))
        elif len({shape[-1] for shape in self.shapes(x)}) == 1:
            weight = self.constant(np.sign(whole(self.shapes(x)[0][-1], choose([1, 5, 24]))))
            self.add("MatMul", [x, weight], np.matmul)
        elif rank >= 2 and self.values[x][0].size < 10_000:
            order = [*range(rank - 2), rank - 1, rank - 2]
            if flipped := self.add("Transpose", [x], lambda v: v.transpose(order), perm=order):
                self.add("MatMul", [x, flipped], np.matmul)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TERCET_GRAPHS", "60"))))
def test_random_graph(build, seed):
    graph = Graph(seed)
    while len(graph.nodes) < 12:
        graph.grow()
    used = {name for node in graph.nodes for name in node.input}
    outputs = [n for n in graph.values if n not in graph.inputs and n not in used]
    ranks = {name: graph.values[name][0].ndim for name in outputs}
    flags = [f"--disable={name}" for name in OPTIMISATIONS if graph.random.random() < 0.1]
    flags += graph.random.choice([[], [], ["--cpu=x86-64"]])
    program = build(make_model(graph.nodes, graph.inputs, ranks, graph.weights), *flags)
    for sample in range(len(SAMPLES)):
        actual = program(*(graph.values[name][sample] for name in graph.inputs))
        assert_same(actual, [graph.values[name][sample] for name in outputs])
