"""One trial of import: draws a node, and holds Tercet's results to an oracle's."""

import dataclasses
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx.defs import OpSchema

from conformance.harness.programs import Refused
from fuzz.onnx.deviations import find_deviation, run_deviation
from fuzz.onnx.draw import RECIPES, Draw, Node
from fuzz.onnx.models import are_calls_of_one_model, list_inputs, make_tidy_model, make_untidy_model
from fuzz.onnx.oracles import NoAnswer, Oracles, Outputs, run_evaluator, run_onnxruntime
from fuzz.onnx.recipes import (  # noqa: F401
    attention,
    chance,
    control,
    elementwise,
    experts,
    images,
    movement,
    products,
    quantized,
    reductions,
    vision,
)
from fuzz.onnx.schemas import get_main_variable, is_float, list_types, list_versions, name_operator
from fuzz.onnx.subject import Arrays, run_calls

# A part of the output's largest element, or of 1. These judge meaning; accuracy.py judges rounding.
TOLERANCES = {
    np.dtype(np.float64): 2e-5,
    np.dtype(np.float32): 2e-5,
    np.dtype(np.float16): 2**-8,
    np.dtype(ml_dtypes.bfloat16): 2**-5,
}


@dataclass(frozen=True)
class Form:
    """One version of an operator, in one element type."""

    schema: OpSchema
    opsets: range
    dtype: np.dtype

    @property
    def operator(self) -> str:
        return name_operator(self.schema)


@dataclass
class Outcome:
    # Whose results Tercet was held to, or "no oracle".
    judge: str
    # What went wrong, if anything did. With no oracle there is no model, and this says why.
    fault: str = ""
    model: onnx.ModelProto | None = None
    # The inputs and the right outputs.
    calls: list[tuple[Arrays, Arrays]] = field(default_factory=list)
    # Sets apart the faults of one operator.
    kind: str = "wrong"


def list_forms(operator: str) -> list[Form]:
    return [
        Form(schema, opsets, dtype)
        for schema, opsets in list_versions(operator)
        for dtype in list_types(schema, get_main_variable(schema))
    ]


def order_forms(operators: Sequence[str], rng: random.Random) -> Iterator[Form]:
    """Goes through every form again and again. Each other turn goes to a random recipe, in a usual
    type, since the recipes with the fewest operators have the most options."""
    forms = {operator: list_forms(operator) for operator in operators}
    every = [form for own in forms.values() for form in own]
    recipes = list(dict.fromkeys(RECIPES[operator] for operator in operators))
    while True:
        for form in rng.sample(every, len(every)):
            yield form
            chosen = rng.choice(recipes)
            own = forms[rng.choice([name for name in operators if RECIPES[name] is chosen])]
            usual = rng.choice([np.float32, np.float32, np.int32, np.float16])
            yield rng.choice([each for each in own if each.dtype == usual] or own)


def draw_calls(form: Form, seed: str) -> list[Node]:
    opset = random.Random(seed).choice(form.opsets)
    with np.errstate(all="ignore"):
        first, second = (
            RECIPES[form.operator](Draw(form.schema, opset, form.dtype, seed, call))
            for call in range(2)
        )
    return [first, second] if are_calls_of_one_model(first, second) else [first]


def find_difference(node: Node, actual: Arrays, expected: Arrays) -> str:
    for i, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"output {i} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
        is_specified = node.specified.get(i, np.True_)
        if is_float(wanted.dtype) or node.slack:
            got, wanted, tolerance = (
                got.astype(float),
                wanted.astype(float),
                TOLERANCES.get(got.dtype),
            )
            largest = np.abs(wanted).max(initial=1, where=np.isfinite(wanted) & is_specified)
            allowed = tolerance * largest if tolerance else node.slack
            # One step of an 8-bit float is up to a quarter of it.
            relative = node.slack / 4 if is_float(expected[i].dtype) else 0
            agrees = np.isclose(got, wanted, relative, allowed, equal_nan=True)
        else:
            agrees = got == wanted
        if (wrong := np.argwhere(np.atleast_1d(~agrees & is_specified))).size:
            at = tuple(wrong[0].tolist()[: got.ndim])
            return f"output {i} at {list(at)} is {got[at]}, not {wanted[at]}; {len(wrong)} differ"
    return ""


def consult(oracles: Oracles, node: Node) -> tuple[str, Outputs]:
    """ONNX Runtime judges, unless it cannot run the node or we side against it."""
    if find_deviation(node):
        return "a deviation", oracles.ask(run_deviation, node)
    try:
        return "ONNX Runtime", oracles.ask(run_onnxruntime, node)
    except NoAnswer as refusal:
        try:
            return "evaluator", oracles.ask(run_evaluator, node)
        except NoAnswer as other:
            raise NoAnswer(f"{refusal}; {other}") from None


def describe_tie(oracles: Oracles, node: Node, actual: Arrays) -> str:
    try:
        differs = find_difference(node, actual, oracles.ask(run_evaluator, node))
    except (NoAnswer, ValueError):
        return "the evaluator has no answer"
    return f"the evaluator {'also differs' if differs else 'sides with Tercet'}"


def try_form(form: Form, seed: str, device: str, oracles: Oracles) -> Outcome:
    nodes, rng = draw_calls(form, seed), random.Random(seed)
    try:
        judges, expected = zip(*(consult(oracles, node) for node in nodes), strict=True)
    except NoAnswer as refusal:
        return Outcome("no oracle", f"{nodes[0]}: {str(refusal)[:300]}")

    def try_model(model: onnx.ModelProto) -> Outcome:
        values = [list_inputs(node) | {"choice": np.array(rng.random() < 0.5)} for node in nodes]
        inputs = [[each[x.name] for x in model.graph.input] for each in values]
        outcome = Outcome(judges[0], "", model, list(zip(inputs, expected, strict=True)))
        try:
            with tempfile.TemporaryDirectory() as directory:
                results = run_calls(model, inputs, device, Path(directory))
        except (Refused, AssertionError) as error:
            outcome.fault = f"{nodes[0]}: {' '.join(str(error).split())[:300]}"
            outcome.kind = "refused"
            return outcome
        for node, judge, actual, wanted in zip(nodes, judges, results, expected, strict=True):
            if difference := find_difference(node, actual, wanted):
                tie = f", and {describe_tie(oracles, node, actual)}" * (judge == "ONNX Runtime")
                outcome.fault = f"{node}: {difference} by {judge}{tie}"
                break
        return outcome

    untidy = try_model(make_untidy_model(nodes, rng))
    if not untidy.fault:
        return untidy
    # A fault of the node itself is the simpler finding, and must not hide behind the other.
    tidy = try_model(make_tidy_model(nodes))
    return tidy if tidy.fault else dataclasses.replace(untidy, kind=f"{untidy.kind}-if-untidy")
