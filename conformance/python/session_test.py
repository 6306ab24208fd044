"""The habits of ONNX Runtime's users."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import tercet
from conformance.harness.programs import parse_onnx

MODEL = parse_onnx("""g (float[batch, 2] x, int64[1] "axes.0") => (float[batch, 2] y, total) {
  y = Neg(x)
  total = ReduceSum<keepdims = 0>(x, "axes.0")
}""")
FEED = {"x": np.float32([[1, 2], [3, 4]]), "axes.0": np.array([0])}


def test_dicts_go_in_and_come_out():
    outputs = dict(tercet.compile(MODEL)(FEED))
    assert {name: value.numpy().tolist() for name, value in outputs.items()} == {
        "y": [[-1, -2], [-3, -4]],
        "total": [4, 6],
    }


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_session(tmp_path, as_bytes):
    onnx.save(MODEL, path := tmp_path / "model.onnx")
    session = tercet.InferenceSession(
        path.read_bytes() if as_bytes else str(path), SimpleNamespace(intra_op_num_threads=1)
    )
    x = session.get_inputs()[0]
    assert (x.name, x.type, x.shape) == ("x", "tensor(float)", ["batch", 2])
    assert [each.name for each in session.get_outputs()] == ["y", "total"]
    y, total = session.run(None, FEED)
    assert isinstance(y, np.ndarray) and total.tolist() == [4, 6]
    assert [each.tolist() for each in session.run(["total"], FEED)] == [[4, 6]]
    with pytest.raises(tercet.Error, match="no output 'sum'; expected one of y, total"):
        session.run(["sum"], FEED)


def test_the_first_provider_that_is_there_is_used():
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider is not available"):
        session = tercet.InferenceSession(
            MODEL.SerializeToString(), providers=[("CoreMLExecutionProvider", {}), "hopper-sim"]
        )
    assert "simulator" in session.model.describe_devices()[0]
    with pytest.raises(tercet.Error, match="no device for CoreMLExecutionProvider"):
        tercet.InferenceSession(MODEL.SerializeToString(), providers=["CoreMLExecutionProvider"])


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.pt", "example_inputs"), ("a.tflite", "tf2onnx"), ("a.safetensors", "its folder")],
)
def test_a_file_of_another_framework_gets_advice(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"PK")
    with pytest.raises(tercet.Error, match=advice):
        tercet.compile(tmp_path / name)
