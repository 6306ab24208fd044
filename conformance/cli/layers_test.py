"""`tercet check` by layer. An artifact of a slightly different model stands in for a fault."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from conformance.harness.programs import (
    AGREEMENTS,
    Refused,
    Undecided,
    list_results,
    normal,
    parse_onnx,
    tercet,
)
from conformance.harness.tensor_files import write_tensor


def save(path: Path, text: str, opset: int = 21, **weights: np.ndarray) -> Path:
    """Each node is named as its output is."""
    model = parse_onnx(text, opset)
    for node in model.graph.node:
        node.name = node.output[0]
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, path)
    return path


def save_stack(path: Path, width: int = 64, nudge: float = 0, slope: float = 0.25) -> Path:
    """Twelve quantised layers. The faults are in the eighth."""
    layers = [
        f"""p{i} = MatMul(x{i}, w{i})
            r{i} = LeakyRelu<alpha = {slope if i == 7 else 0.5 + i / 64}>(p{i})
            n{i} = LayerNormalization(r{i}, gain)
            q{i} = QuantizeLinear<output_dtype = 3>(n{i}, step)
            x{i + 1} = DequantizeLinear(q{i}, step)"""
        for i in range(12)
    ]
    weights = {f"w{i}": w / 8 for i, w in enumerate(normal(12, width, width))}
    weights["w7"][5, 9] += nudge
    text = f"g (float[M, {width}] x0) => (float[M, {width}] x12) {{ {' '.join(layers)} }}"
    return save(path, text, gain=np.ones(width, "f4"), step=np.array(1 / 32, "f4"), **weights)


def check_artifact(model: Path, source: Path, *flags: str | Path) -> str:
    tercet("compile", source, "-o", artifact := source.with_suffix(".tct"))
    return tercet("check", model, "--artifact", artifact, "--device=cpu", *flags)


def list_rows(table: str) -> list[dict[str, str]]:
    header, *rows = (re.split("  +", row) for row in table.split("\n\n")[0].splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_layers_decide_a_deep_quantised_model_that_the_whole_reference_cannot(tmp_path):
    model = save_stack(tmp_path / "model.onnx")
    with pytest.raises(Undecided):
        tercet("check", model, "--device=cpu", "--whole")
    *layers, output = list_rows(tercet("check", model, "--device=cpu", "--layers", "--dim=M=7"))
    assert {row["node"] for row in layers} >= {f'node "p{i}" (MatMul)' for i in range(12)}
    assert {(row["compared"], row["result"] in AGREEMENTS) for row in layers} == {("all", True)}
    assert (output["layer"], output["node"], output["result"]) == ("output", "x12", "bounded")


def test_a_large_model_goes_by_layer_on_samples_and_without_the_simulator(tmp_path):
    model = save_stack(tmp_path / "model.onnx", width=320)
    table = tercet("check", model, "--dim=M=33")
    rows = list_rows(table)
    assert {row["device"] for row in rows} >= {"cpu:0", "vulkan:0"}
    assert re.fullmatch(r"\d+ of 10560", rows[0]["compared"])
    assert "not checked: hopper-sim:0" in table


@pytest.mark.parametrize("way", ["--whole", "--layers"])
def test_the_simulator_is_left_out_by_the_work_of_a_call(tmp_path, way):
    model = save(tmp_path / "m.onnx", "g (float[N, N] x) => (float[N, N] y) { y = MatMul(x, x) }")
    assert "not checked: hopper-sim" not in tercet("check", model, way, "--dim=N=8")
    table = tercet("check", model, way, "--dim=N=512")
    assert "not checked: hopper-sim:0, which would take about 8 s for each call" in table
    assert "hopper-sim:0" not in {row["device"] for row in list_rows(table)}


def test_one_changed_element_of_a_weight_is_traced_to_its_node(tmp_path):
    model, wrong = save_stack(tmp_path / "a.onnx"), save_stack(tmp_path / "b.onnx", nudge=1e-6)
    with pytest.raises(Refused, match=r'error: cpu, layer \d+: node "p7" .*weight') as raised:
        check_artifact(model, wrong, "--layers")
    assert len(str(raised.value).splitlines()) == 1


def test_a_wrong_kernel_is_traced_to_its_node_and_becomes_a_case(tmp_path):
    model, wrong = save_stack(tmp_path / "a.onnx"), save_stack(tmp_path / "b.onnx", slope=0.26)
    case = tmp_path / "case"
    with pytest.raises(Refused, match=r'"r7" \(LeakyRelu\).* but the reference has') as raised:
        check_artifact(model, wrong, "--write-case", case)
    assert len(str(raised.value).splitlines()) == 1

    (call,) = json.loads((case / "case.json").read_text())["calls"]
    (given,) = (case / entry["file"] for entry in call["inputs"])
    tercet("run", case / "program.mlir", f"--input=0={given}", "--output-dir", tmp_path / "out")
    product = np.load(given) / 32 @ (normal(12, 64, 64)[7] / 8)
    expected = np.where(product < 0, product / 4, product)
    np.testing.assert_allclose(np.load(tmp_path / "out/0.npy"), expected, atol=1e-5)


def test_an_artifact_of_other_kernels_needs_its_options(tmp_path):
    model = save_stack(tmp_path / "model.onnx")
    tercet("compile", model, "-o", artifact := tmp_path / "model.tct", "--disable=fusion")
    command = "check", model, "--layers", "--artifact", artifact
    with pytest.raises(Refused, match="the options that it was compiled with"):
        tercet(*command)
    # Unfused, a norm has a kernel whose sum is zero but for rounding.
    results = list_results(tercet(*command, "--disable=fusion"))
    assert set(results) - AGREEMENTS == {"loose"} and results[-1] == "bounded"


def test_default_sizes_are_the_smallest_that_give_results(tmp_path):
    text = "g (float[B, 2, H, W] x) => (float[B, 3, ?, ?] y) { y = Conv(x, w) }"
    model = save(tmp_path / "model.onnx", text, w=normal(3, 2, 3, 1))
    assert "sizes: B=1, H=3, W=1;" in tercet("check", model, "--layers", "--device=cpu")


def test_a_call_that_fails_decides_nothing(tmp_path):
    text = "g (int64[N] ids) => (float[N, 4] y) { y = Gather(table, ids) }"
    model = save(tmp_path / "model.onnx", text, table=normal(3, 4))
    ids = write_tensor(tmp_path / "ids", np.array([1, 3]))
    with pytest.raises(Undecided, match="index 3 is out of range"):
        tercet("check", model, "--layers", "--device=cpu", f"--input=ids={ids}")


CONVOLUTIONS = """g (float[B, 3, H, W] x) => (float[B, 8, ?, ?] y) {
  a = Conv<pads = [1, 1, 1, 1]>(x, w) r = Relu(a)
  b = Conv<pads = [1, 1, 1, 1], group = 2>(r, v) s = Add(b, r)
  y = MaxPool<kernel_shape = [2, 2]>(s)
}"""
CACHE = """g (float[B, T, 4] past, float[B, 2, 4] step, int64[B] at) => (float[B, T, 4] y) {
  e = Exp(step) both = Concat<axis = 1>(e, step)
  y = TensorScatter<axis = 1>(past, both, at)
}"""
LOOP = """g (float[N] x) => (float[N] y) {
  count = Constant<value_int = 5>()
  y = Loop(count, , x) <body = b (int64 i, bool c, float[N] v) => (bool d, float[N] u) {
    d = Identity(c) t = Tanh(v) u = Add(t, x)
  }>
}"""


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (CONVOLUTIONS, ["--dim=B=2", "--dim=H=6", "--dim=W=5"]),
        (CONVOLUTIONS, ["--dim=H=6", "--split=pipeline", "--device=cpu,vulkan"]),
        (CACHE, ["--dim=B=3", "--dim=T=9", "--donate=past=y"]),
        (LOOP, ["--dim=N=9"]),
    ],
    ids=["convolutions", "two devices", "cache", "loop"],
)
def test_every_device_agrees_by_layer(tmp_path, text, flags):
    model = save(tmp_path / "model.onnx", text, 24, w=normal(8, 3, 3, 3), v=normal(8, 4, 3, 3))
    rows = list_rows(tercet("check", model, "--layers", *flags))
    assert {row["result"] for row in rows} <= AGREEMENTS
    assert rows[0]["layer"] == "0" and rows[-1]["layer"] == "output"
