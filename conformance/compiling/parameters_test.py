"""Work on weights alone runs once, when compiling, and one weight at a time."""

import json
import os
import resource
import subprocess

import numpy as np
import onnx
import pytest
from ml_dtypes import int4
from onnx import numpy_helper

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    compile_onnx,
    normal,
    parse_onnx,
    tercet,
)

W, A, B = normal(200, 120), normal(200, 4), normal(4, 120)


def parse(body, **weights):
    model = parse_onnx(f"g (float[N, 200] x) => (y) {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def inspect(program):
    return json.loads(tercet("inspect", program.artifact, "--json"))


def quantize(w, scale):
    return np.clip(np.rint(w / np.float32(scale)), -128, 127) * np.float32(scale)


@pytest.mark.parametrize(
    ("nodes", "weights", "merged"),
    [
        ("ab = MatMul(a, b)\nm = Add(w, ab)", {"w": W, "a": A, "b": B}, W + A @ B),
        ("m = MatMul(a, b)", {"a": A, "b": B}, A @ B),
        ("t = Transpose(w)\nm = Cast<to = 1>(t)", {"w": W.T.astype(float)}, W),
        ("m = Concat<axis = 1>(w, v)", {"w": W, "v": -W}, np.hstack([W, -W])),
        (
            "n = ReduceL2(w, first)\nm = Div(w, n)",
            {"w": W, "first": np.array([0])},
            W / np.linalg.norm(W, axis=0),
        ),
        (
            "q = QuantizeLinear(w, s, z)\nm = DequantizeLinear(q, s, z)",
            {"w": W, "s": np.array(0.03125, np.float32), "z": np.array(0, np.int8)},
            quantize(W, 0.03125),
        ),
    ],
    ids=["adapter", "low rank", "transpose and cast", "concat", "weight norm", "fake quantisation"],
)
def test_a_derived_weight_costs_what_a_given_one_does(tmp_path, nodes, weights, merged):
    program = compile_onnx(tmp_path, parse(f"{nodes}\ny = MatMul(x, m)", **weights))
    report = inspect(program)
    assert (
        len(report["kernels"]) == 1
        and "layout=given" not in report["targets"][0]["configurations"][0]
    )
    for rows in 1, 9:
        x = normal(rows, 200)
        assert_outputs(program(x), [x @ merged], 1e-4, 1e-4)


def test_without_initializers_it_runs_in_each_call(tmp_path):
    model = parse("ab = MatMul(a, b)\nm = Add(w, ab)\ny = MatMul(x, m)", w=W, a=A, b=B)
    program = compile_onnx(tmp_path, model, "--disable=initializers")
    assert len(inspect(program)["kernels"]) == 2
    assert_outputs(program(x := normal(3, 200)), [x @ (W + A @ B)], 1e-4, 1e-4)


def test_a_quantised_weight_is_never_stored_wide(tmp_path):
    q = np.clip(np.rint(normal(120, 200) * 3), -8, 7).astype(int4)
    nodes = "t = Transpose(q)\nm = DequantizeLinear(t, s)\nr = Relu(m)\n"
    nodes += "xt = Transpose(x)\ny = Add(xt, r)"
    program = compile_onnx(tmp_path, parse(nodes, q=q, s=np.array(0.5, np.float32)))
    assert inspect(program)["weight_bytes"] <= q.size // 2 + 64
    x = normal(120, 200)
    assert_outputs(program(x), [x.T + np.maximum(q.T.astype(np.float32) / 2, 0)])


def test_a_bad_index_into_a_weight_fails_the_call_and_not_the_compiler(tmp_path):
    rows = np.arange(200) + 1
    model = parse("[subject] g = Gather(w, rows)\nm = Neg(g)\ny = MatMul(x, m)", w=W, rows=rows)
    with pytest.raises(Refused, match=r'"subject".*index 200'):
        compile_onnx(tmp_path, model)(normal(1, 200))


@pytest.mark.parametrize(
    ("stored", "steps"),
    [
        (np.float32, "t = Transpose(w)\nh = Cast<to = 10>(t)\nm = Cast<to = 1>(h)"),
        (np.float16, "t = Transpose(w)\nm = Cast<to = 1>(t)"),
        (np.float32, "m = Transpose(w)"),
    ],
)
def test_memory_does_not_grow_with_the_weights(tmp_path, stored, steps):
    """The weights are holes in a file. The limit counts all private memory that is mapped."""
    side, total, limit = 2048, 1 << 30, 600 << 20
    size = side * side * np.dtype(stored).itemsize
    layers = total // size
    model = parse_onnx(
        f"g (float[N, {side}] x0) => (x{layers}) {{"
        + "".join(f"x{i + 1} = local.Layer(x{i}, w{i})\n" for i in range(layers))
        + f"""}} <domain: "local", opset_import: ["": 21]>
        Layer (x, w) => (y) {{ {steps}\ny = MatMul(x, m) }}"""
    )
    for i in range(layers):
        weight = model.graph.initializer.add(name=f"w{i}", dims=[side, side])
        weight.data_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(stored))
        weight.data_location = onnx.TensorProto.EXTERNAL
        # An odd offset, which exporters also write.
        for key, value in {"location": "data", "offset": 1 + i * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with (tmp_path / "data").open("wb") as file:
        file.truncate(1 + total)

    def restrict():
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    artifact = tmp_path / "m.tct"
    command = [os.environ["TERCET"], "compile", tmp_path / "m.onnx", "-o", artifact]
    subprocess.run(command, check=True, preexec_fn=restrict)
    assert artifact.stat().st_size >= total // 2
    artifact.unlink()
