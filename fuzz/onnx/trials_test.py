import os
import random
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

from fuzz.onnx import trials
from fuzz.onnx.accuracy import PROBLEMS, try_accuracy
from fuzz.onnx.draw import RECIPES
from fuzz.onnx.oracles import Oracles
from fuzz.onnx.schemas import list_histories, list_types, list_versions
from fuzz.onnx.trials import draw_calls, list_forms, try_form


@pytest.fixture(scope="module")
def oracles():
    return Oracles()


def list_imported(directory):
    """Asks the compiler about every operator that has a schema and takes and gives tensors."""
    known = {
        name
        for name, history in list_histories().items()
        if all(
            list_types(history[-1], x.type_str)
            for x in history[-1].inputs[:1] + history[-1].outputs[:1]
        )
    }
    imported = set()
    for opset in 9, onnx.defs.onnx_opset_version():
        nodes = [
            helper.make_node(schema.name, ["x"] * schema.min_input, ["y"], domain=schema.domain)
            for schema in (list_histories()[name][-1] for name in sorted(known))
        ]
        domains = {node.domain for node in nodes} | {"local"}
        opsets = [helper.make_opsetid(domain, 1 if domain else opset) for domain in domains]
        # Nodes in a function are listed before they are held to their schemas.
        function = helper.make_function("local", "All", [], ["y"], nodes, opsets)
        graph = helper.make_graph([helper.make_node("All", [], ["y"], domain="local")], "g", [], [])
        model = directory / "all.onnx"
        onnx.save(helper.make_model(graph, opset_imports=opsets, functions=[function]), model)
        command = [os.environ["TERCET"], "compile", model, "-o", directory / "all.tct"]
        error = subprocess.run(command, capture_output=True, text=True).stderr
        imported |= known - set(re.findall(r"^\s+([\w.]+): ", error, re.MULTILINE))
    return imported


def test_every_imported_operator_has_a_recipe(tmp_path):
    assert list_imported(tmp_path) == set(RECIPES)


def test_every_form_can_be_drawn():
    for operator in RECIPES:
        assert list_versions(operator)
        for form in list_forms(operator):
            assert draw_calls(form, "any")[0].operator == operator


@pytest.mark.parametrize("operator", RECIPES)
def test_operator(operator, oracles):
    """Its oldest version in f32, and a random form."""
    forms = list_forms(operator)
    oldest = next((form for form in forms if form.dtype == np.float32), forms[0])
    chosen = {oldest.dtype: oldest, None: random.Random(operator).choice(forms)}
    outcomes = [try_form(form, f"{operator} {key}", "cpu", oracles) for key, form in chosen.items()]
    judged = [outcome.fault for outcome in outcomes if outcome.model]
    assert judged, outcomes[0].fault
    assert not any(judged)


@pytest.mark.parametrize("device", ["cpu", "vulkan", "hopper-sim"])
@pytest.mark.parametrize("pose", PROBLEMS)
def test_accuracy(pose, device, oracles):
    elements, count = (2**20, 4) if device == "cpu" else (2**16, 1)
    for run in range(count):
        assert not try_accuracy(pose, f"{device} {run}", elements, device, oracles).fault


def test_wrong_result_is_a_finding(oracles, monkeypatch):
    run_calls = trials.run_calls

    def run_wrongly(*arguments):
        return [[y * np.float32(1.001) for y in outputs] for outputs in run_calls(*arguments)]

    monkeypatch.setattr(trials, "run_calls", run_wrongly)
    form = next(form for form in list_forms("MatMul") if form.dtype == np.float32)
    assert (
        "by ONNX Runtime, and the evaluator also differs"
        in try_form(form, "", "cpu", oracles).fault
    )
