"""Trials of rounding: long sums and large means, beside ONNX Runtime and against f64."""

import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conformance.harness.programs import Refused
from fuzz.onnx.draw import Node, Shape
from fuzz.onnx.models import list_inputs, make_model, make_node
from fuzz.onnx.oracles import Oracles, run_onnxruntime
from fuzz.onnx.subject import run_calls
from fuzz.onnx.trials import Outcome

# Tercet's largest error may be so many times ONNX Runtime's, or so many ulp of the largest result.
MOST_TIMES = 4
FLOOR_ULP = 4
EPSILON = float(np.float32(1e-5))


@dataclass
class Problem:
    node: Node
    exact: np.ndarray


class Sampler:
    """Draws problems of about `elements` terms in all."""

    def __init__(self, seed: str, elements: int) -> None:
        self.random, self.elements = random.Random(seed), elements
        self.generator = np.random.default_rng(self.random.getrandbits(64))
        self.kind = self.random.choice(["constant", "speckled", "large mean", "uniform"])

    def values(self, *shape: int) -> np.ndarray:
        """None is negative, so that a sum is well conditioned and its ulp a fair measure."""
        level = self.random.choice([0.1, 0.9, 1.0, 3.3])
        noise = self.generator.random(shape, np.float32)
        return {
            "constant": lambda: np.full(shape, level),
            "speckled": lambda: np.where(noise < 0.02, 0.1, level),
            "large mean": lambda: 100 * level + noise * self.random.choice([0.02, 1]),
            "uniform": lambda: noise,
        }[self.kind]().astype(np.float32)

    def factor(self, lines: int, *shape: int) -> np.ndarray:
        """Half the time, each line has a level of its own."""
        if lines == 1 or self.random.random() < 0.5:
            return self.values(lines, *shape)
        levels = self.generator.uniform(1, 2, (lines, *[1] * len(shape))).astype(np.float32)
        return self.values(lines, *shape) * levels

    def length(self, others: int) -> int:
        """Of the long axis, if the other sizes multiply to `others`."""
        return int(self.elements / others * self.random.uniform(0.5, 1))

    def along_axis(self, least_rows: int = 1) -> tuple[np.ndarray, int]:
        """A tensor of rank 3, and its long axis."""
        shape = [self.random.choice([1, 3]), self.random.choice([least_rows, 16])]
        axis = self.random.randrange(3)
        shape.insert(axis, self.length(shape[0] * shape[1]))
        return self.values(*shape), axis

    def image(self) -> np.ndarray:
        side = int(self.length(8) ** 0.5)
        return self.values(1, 8, side, side)


def make(
    operator: str, inputs: list[np.ndarray], exact: np.ndarray, **attributes: object
) -> Problem:
    return Problem(Node(operator, 21, [*inputs], attributes, [np.dtype(np.float32)]), exact)


def log_sum_exp(x: np.ndarray, axis: int) -> np.ndarray:
    top = x.max(axis, keepdims=True)
    return np.log(np.exp(x - top).sum(axis, keepdims=True)) + top


def standardize(x: np.ndarray, axes: Shape, epsilon: float = EPSILON) -> np.ndarray:
    x = x.astype(float)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def reduction(s: Sampler) -> Problem:
    x, axis = s.along_axis()
    formulas: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "ReduceL1": lambda x: abs(x).sum(axis, keepdims=True),
        "ReduceL2": lambda x: np.sqrt((x * x).sum(axis, keepdims=True)),
        "ReduceLogSum": lambda x: np.log(x.sum(axis, keepdims=True)),
        "ReduceLogSumExp": lambda x: log_sum_exp(x, axis),
        "ReduceMean": lambda x: x.mean(axis, keepdims=True),
        "ReduceSum": lambda x: x.sum(axis, keepdims=True),
        "ReduceSumSquare": lambda x: (x * x).sum(axis, keepdims=True),
    }
    name = s.random.choice(list(formulas))
    problem = make(name, [x, np.array([axis])], formulas[name](x.astype(float)))
    problem.node.constants = {1}
    return problem


def softmax(s: Sampler) -> Problem:
    x, axis = s.along_axis()
    logs = x - log_sum_exp(x.astype(float), axis)
    name, exact = s.random.choice([("LogSoftmax", logs), ("Softmax", np.exp(logs))])
    return make(name, [x], exact, axis=axis)


def running_sum(s: Sampler) -> Problem:
    x, axis = s.along_axis()
    return make("CumSum", [x, np.array(axis)], x.astype(float).cumsum(axis))


def unit_lengths(s: Sampler) -> Problem:
    (x, axis), p = s.along_axis(), s.random.choice([1, 2])
    exact = x / np.linalg.norm(x.astype(float), p, axis, keepdims=True)
    return make("LpNormalization", [x], exact, axis=axis, p=p)


def layer_norm(s: Sampler) -> Problem:
    """The bias of 1 gives the results of constant rows an ulp."""
    width = s.random.choice([768, 4096, s.length(16)])
    x, ones = s.values(16, width), np.ones(width, np.float32)
    if s.random.random() < 0.5:
        return make("LayerNormalization", [x, ones, ones], standardize(x, (1,)) + 1)
    exact = x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True) + EPSILON)
    return make("SimplifiedLayerNormalization", [x, ones], exact)


def image_norm(s: Sampler) -> Problem:
    x, ones = s.image(), np.ones(8, np.float32)
    name = s.random.choice(
        ["InstanceNormalization", "GroupNormalization", "MeanVarianceNormalization"]
    )
    if name == "InstanceNormalization":
        return make(name, [x, ones, ones], standardize(x, (2, 3)) + 1)
    if name == "GroupNormalization":
        exact = standardize(x.reshape(4, -1), (1,)).reshape(x.shape) + 1
        return make(name, [x, ones, ones], exact, num_groups=4)
    # Its epsilon is too small to define the result of a constant image.
    x[..., 0, 0] += 1
    return make(name, [x], standardize(x, (0, 2, 3), 0))


def pool(s: Sampler) -> Problem:
    x = s.image()
    means = x.astype(float).mean((2, 3), keepdims=True)
    if s.random.random() < 0.5:
        return make("GlobalAveragePool", [x], means)
    return make("AveragePool", [x], means, kernel_shape=list(x.shape[2:]))


def matmul(s: Sampler) -> Problem:
    m, n = s.random.choice([(1, 1), (1, 1), (1, 40), (40, 1), (3, 20), (20, 20)])
    k = s.length(m + n)
    a, b = s.factor(m, k), s.factor(n, k).T.copy()
    exact = a.astype(float) @ b.astype(float)
    problem = s.random.choice(
        [
            make("MatMul", [a, b], exact),
            make("Gemm", [a, b.T.copy()], exact, transB=1),
            make("Einsum", [a.T.copy(), b], exact, equation="km,kn->mn"),
        ]
    )
    problem.node.constants = s.random.choice([set(), {1}])
    return problem


def convolution(s: Sampler) -> Problem:
    channels = s.length(200)
    x, w = s.values(1, channels, 8, 8), s.factor(16, channels, 3, 3)
    windows = sliding_window_view(x.astype(float), (3, 3), (2, 3))  # type: ignore[call-overload]
    problem = make("Conv", [x, w], np.einsum("nchwij,fcij->nfhw", windows, w, optimize=True))
    problem.node.constants = {1}
    return problem


PROBLEMS: list[Callable[[Sampler], Problem]] = [
    *(reduction, softmax, running_sum, unit_lengths, layer_norm, image_norm, pool, matmul),
    convolution,
]


def try_accuracy(
    pose: Callable[[Sampler], Problem], seed: str, elements: int, device: str, oracles: Oracles
) -> Outcome:
    sampler = Sampler(seed, elements)
    problem = pose(sampler)
    node, exact, is_dynamic = problem.node, problem.exact, sampler.random.random() < 0.5
    given = {
        name: x for name, x in list_inputs(node).items() if int(name[1:]) not in node.constants
    }
    shapes = {name: [None] * x.ndim if is_dynamic else x.shape for name, x in given.items()}
    model, inputs = make_model(node, [make_node(node)], shapes), list(given.values())
    outcome = Outcome("f64", "", model, [(inputs, [exact.astype(np.float32)])])
    what = f"{node}, {sampler.kind}, {'dynamic' if is_dynamic else 'static'}"
    try:
        with tempfile.TemporaryDirectory() as directory:
            ((ours,),) = run_calls(model, [inputs], device, Path(directory))
    except (Refused, AssertionError) as error:
        outcome.fault = f"{what}: {' '.join(str(error).split())[:300]}"
        return outcome
    (theirs,) = oracles.ask(run_onnxruntime, node)
    ulp = np.spacing(np.float32(abs(exact).max()))
    ours_off, theirs_off = (float(abs(y - exact).max() / ulp) for y in (ours, theirs))
    # ONNX Runtime's NaN sets no limit, but ours is always wrong.
    if not ours_off <= max(MOST_TIMES * np.nan_to_num(theirs_off, nan=np.inf), FLOOR_ULP):
        outcome.fault = f"{what}: off by {ours_off:.1f} ulp, and ONNX Runtime by {theirs_off:.1f}"
    return outcome
