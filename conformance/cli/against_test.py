"""`tercet check --against onnxruntime`."""

import os
import sys
from pathlib import Path

import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from conformance.harness.programs import Refused, normal, parse_onnx, tercet

TEXT = """g (float[M, 16] x) => (float[M, 16] y) {
  p = MatMul(x, w) r = LeakyRelu<alpha = 0.25>(p) s = Softmax(r) y = Add(s, x)
}"""
# Stands in for a fault of import: the engine is given another model.
OTHER_SLOPE = """
import onnx
load = onnx.load
def load_other(*arguments, **options):
    model = load(*arguments, **options)
    model.graph.node[1].attribute[0].f = 0.3
    return model
onnx.load = load_other
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    model = parse_onnx(TEXT)
    model.graph.initializer.append(numpy_helper.from_array(normal(16, 16), "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.setenv("TERCET_PYTHON", sys.executable)
    folders = tmp_path, Path(onnxruntime.__file__).parents[1]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
    return lambda: tercet("check", tmp_path / "model.onnx", "--device=cpu", "--against=onnxruntime")


def test_each_node_is_compared(check):
    _, table, notes = check().split("\n\n")
    assert [row.split("(")[-1] for row in table.splitlines()[1:]] == [
        f"{name})" for name in ("MatMul", "LeakyRelu", "Softmax", "Add")
    ]
    assert float(notes.split("ONNX Runtime's by up to ")[1]) < 1e-5


def test_only_the_node_that_differs_is_named(check, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(OTHER_SLOPE)
    with pytest.raises(Refused, match=r"onnxruntime: 'r' of .*LeakyRelu") as raised:
        check()
    assert len(str(raised.value).splitlines()) == 1


@pytest.mark.parametrize(
    ("variable", "advice"),
    [("PYTHONPATH", "pip install onnxruntime"), ("TERCET_PYTHON", "install it with the packages")],
)
def test_without_the_engine_the_error_says_what_to_install(check, monkeypatch, variable, advice):
    monkeypatch.setenv(variable, "absent")
    with pytest.raises(Refused, match=advice):
        check()
