"""Each operator means what its own version says, whatever state the file is in."""

import numpy as np
import onnx
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_onnx, normal, parse_onnx

f32 = np.float32


def softmax(x, axis):
    """As before opset 13: over every dimension from `axis` on."""
    powers = np.exp(x)
    return powers / powers.sum(tuple(range(axis, x.ndim)), keepdims=True)


X = normal(2, 3, 4)
CHANNELS = np.array([1, 2, 4], f32)[:, None]
CONSTANTS = """float[3] c = {1, 2, 4}, float[3] zero = {0, 0, 0}, float[3] one = {1, 1, 1},
               float[3] twice = {1, 1, 2}, float[1] two = {2}, float[1] none = {0}"""


@pytest.mark.parametrize(
    ("opset", "node", "expected"),
    [
        (6, "Mul<broadcast = 1, axis = 1>(x, c)", X * CHANNELS),
        (6, "PRelu(x, c)", np.where(X < 0, X * CHANNELS, X)),
        (4, "Reshape<shape = [0, -1]>(x)", X.reshape(2, 12)),
        (3, "Concat(x, x)", np.concatenate([X, X], 1)),
        (7, "Upsample<scales = [1.0, 1.0, 2.0]>(x)", X.repeat(2, 2)),
        (9, "Upsample(x, twice)", X.repeat(2, 2)),
        (9, "Slice<starts = [1], ends = [-1], axes = [2]>(x)", X[..., 1:-1]),
        (9, "BatchNormalization<epsilon = 0.0>(x, c, zero, zero, one)", X * CHANNELS),
        (10, "Pad<pads = [0, 0, 1, 0, 0, 0], value = 0.5>(x)", np.insert(X, 0, 0.5, 2)),
        (10, "Clip<max = 0.5>(x)", np.minimum(X, 0.5)),
        (11, "Softmax(x)", softmax(X, 1)),
        (12, "LogSoftmax<axis = 0>(x)", np.log(softmax(X, 0))),
        (12, "Hardmax(x)", (X.max((1, 2), keepdims=True) == X).astype(f32)),
        (
            18,
            "GroupNormalization<num_groups = 1, epsilon = 0.0>(x, two, none)",
            2 * (X - X.mean((1, 2), keepdims=True)) / X.std((1, 2), keepdims=True),
        ),
    ],
)
def test_old_version(opset, node, expected, tmp_path):
    model = parse_onnx(f"g (float[n,3,w] x) => (y) <{CONSTANTS}> {{ y = {node} }}", opset)
    assert_outputs(compile_onnx(tmp_path, model)(X), [expected])


def test_old_versions_in_f16(tmp_path):
    text = """g (float16[n] x) => (y, z) {
      y = Clip<min = 0.0, max = 6.0>(x)
      z = Pad<pads = [1, 0], value = 2.0>(x)
    }"""
    x = np.array([-1, 3, 7], np.float16)
    outputs = compile_onnx(tmp_path, parse_onnx(text, 10))(x)
    assert_outputs(outputs, [x.clip(0, 6), np.insert(x, 0, 2)])


def test_statistics_of_each_element(tmp_path):
    text = """g (float[n,3,4] x, float[3,4] s, float[3,4] v) => (y) {
      y = BatchNormalization<spatial = 0, epsilon = 0.0>(x, s, s, s, v)
    }"""
    s, v = normal(3, 4), abs(normal(3, 4)) + 1
    outputs = compile_onnx(tmp_path, parse_onnx(text, 7))(X, s, v)
    assert_outputs(outputs, [(X - s) / np.sqrt(v) * s + s])


def test_scan_of_a_batch(tmp_path):
    text = """g (int64[b] lengths, float[b,4] start, float[b,t,4] x) => (last, sums) {
      last, sums = Scan<num_scan_inputs = 1, body = step (float[4] s, float[4] item) => (n, o) {
        n = Add(s, item)
        o = Identity(n)
      }>(lengths, start, x)
    }"""
    sums = X.cumsum(1)
    sums[1, 2] = 0
    program = compile_onnx(tmp_path, parse_onnx(text, 8))
    outputs = program(np.array([3, 2]), np.zeros((2, 4), f32), X)
    assert_outputs(outputs, [np.stack([sums[0, 2], sums[1, 1]]), sums])


def test_old_softmax_that_a_branch_reads(tmp_path):
    text = """g (float[2,3,4] x, bool c) => (y) {
      p = Softmax(x)
      y = If(c) <then_branch = t () => (a) { a = Identity(p) },
                 else_branch = e () => (b) { b = LogSoftmax(p) }>
    }"""
    program = compile_onnx(tmp_path, parse_onnx(text, 11))
    assert_outputs(program(X, np.True_), [softmax(X, 1)])
    assert_outputs(program(X, np.False_), [np.log(softmax(softmax(X, 1), 1))])


def test_function_keeps_its_own_opset(tmp_path):
    text = """g (float[2,3,4] x) => (y) { y = local.Old(x) }
      <domain: "local", opset_import: ["": 11]> Old (x) => (y) { y = Softmax(x) }"""
    assert_outputs(compile_onnx(tmp_path, parse_onnx(text))(X), [softmax(X, 1)])


def test_annotations_are_not_trusted(tmp_path):
    text = """g (float[n,3,w] x) => (float[1,3,2] y) <float[1,6] r> {
      r = Relu(x)
      y = Softmax<axis = 1>(r)
    }"""
    assert_outputs(compile_onnx(tmp_path, parse_onnx(text, 11))(X), [softmax(X.clip(0), 1)])


def test_unsorted_nodes(tmp_path):
    text = """g (float[2,3,4] x, bool c) => (y) {
      y = If(c) <then_branch = t () => (b) { b = Neg(a) a = local.Twice(late) },
                 else_branch = e () => (y) { y = Abs(late) }>
      late = Relu(half)
      half = Identity(x)
    }
    <domain: "local", opset_import: ["": 21]> Twice (x) => (y) { y = Add(a, a) a = Identity(x) }"""
    assert_outputs(compile_onnx(tmp_path, parse_onnx(text))(X, np.True_), [-2 * X.clip(0)])


def with_dimension_name(name) -> onnx.ModelProto:
    model = parse_onnx("g (float[n,3,n] x) => (float[n,3,n] y) { y = Relu(x) }")
    for info in *model.graph.input, *model.graph.output:
        for axis in 0, 2:
            info.type.tensor_type.shape.dim[axis].dim_param = name
    return model


@pytest.mark.parametrize("name", ["None", "?", "-1", "unk", "*"])
def test_placeholder_is_no_symbol(name, tmp_path):
    assert_outputs(compile_onnx(tmp_path, with_dimension_name(name))(X), [X.clip(0)])


def test_misused_name_can_be_freed(tmp_path):
    model = with_dimension_name("size")
    with pytest.raises(Refused, match="--free-dim 'size'"):
        compile_onnx(tmp_path, model)(X)
    assert_outputs(compile_onnx(tmp_path, model, "--free-dim=size")(X), [X.clip(0)])
    (tmp_path / "model.tct").unlink()
    with pytest.raises(Refused, match='"width", but no input has such a dimension'):
        compile_onnx(tmp_path, model, "--free-dim=width")
