"""Loop, Scan and the recurrent operators, where ONNX's node tests do not reach."""

import numpy as np
import onnx
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_onnx, normal, parse_onnx


def test_a_loop_stops_at_its_count_or_its_condition(tmp_path):
    model = parse_onnx(
        """g (int64 most, bool starts, float[N] x, float limit) => (float[N] y, float[T, N] all) {
          y, all = Loop(most, starts, x) <body = b (int64 i, bool c, float[N] old)
              => (bool more, float[N] new, float[N] each) {
            new = Add(old, x)
            each = Identity(new)
            sum = ReduceSum<keepdims = 0>(new)
            more = Less(sum, limit)
          }>
        }"""
    )
    program, x = compile_onnx(tmp_path, model), np.array([1, 2, -2], np.float32)
    for most, starts, limit, turns in [
        (5, True, 100, 5), (2**63 - 1, True, 19, 18), (0, True, 9, 0), (-3, True, 9, 0),
        (4, False, 9, 0), (4, True, 0, 1),
    ]:  # fmt: skip
        steps = np.arange(2, turns + 2, dtype=np.float32)[:, None] * x
        outputs = program(np.int64(most), np.bool_(starts), x, np.float32(limit))
        assert_outputs(outputs, [x * (turns + 1), steps], 0, 0)


def test_a_carried_size_may_grow(tmp_path):
    model = parse_onnx(
        """g (int64 most, float[N, 2] x) => (float[M, 2] y, float[K, 2] z) {
          y, z = Loop(most, , x, x) <body = b (int64 i, bool c, float[A, 2] old, float[B, 2] older)
              => (bool more, float[C, 2] new, float[A, 2] same) {
            more = Not(c)
            number = Cast<to = 1>(i)
            part = Mul(x, number)
            new = Concat<axis = 0>(old, part)
            same = Identity(old)
          }>
        }"""
    )
    program, x = compile_onnx(tmp_path, model), normal(3, 2)
    parts = [x, x * 0, x, x * 2]
    assert_outputs(program(np.int64(3), x), [np.vstack(parts), np.vstack(parts[:-1])], 0, 0)
    assert_outputs(program(np.int64(0), x), [x, x], 0, 0)


def test_scan_outputs_must_agree_in_size(tmp_path):
    model = parse_onnx(
        """g (int64 most, float[N] x) => (float[T, W] y) <int64[1] two = {2}> {
          y = Loop(most, "") <body = b (int64 i, bool c) => (bool more, float[W] window) {
            more = Identity(c)
            one = Constant<value = int64[1] {1}>()
            start = Mul(i, one)
            end = Add(start, two)
            window = Slice(x, start, end)
          }>
        }"""
    )
    program, x = compile_onnx(tmp_path, model), normal(5)
    assert_outputs(program(np.int64(4), x), [np.stack([x[:-1], x[1:]], 1)], 0, 0)
    with pytest.raises(Refused, match="the size 2 in one iteration and 1 in the next"):
        program(np.int64(5), x)


@pytest.mark.parametrize(
    ("inputs", "step", "error"),
    [
        ('"", ""', "Identity(old)", "neither a trip count nor a condition"),
        ('most, ""', "Cast<to = 7>(old)", "float of rank 1 before an iteration and int64"),
        ('most, "", x', "Identity(old)", "the subgraph has 3 inputs; expected 4"),
    ],
)
def test_bad_loops(tmp_path, inputs, step, error):
    model = parse_onnx(
        f"""g (int64 most, float[N] x) => (float[N] y) {{
          y = Loop({inputs}, x) <body = b (int64 i, bool c, float[N] old)
              => (bool more, float[N] new) {{
            more = Identity(c)
            new = {step}
          }}>
        }}"""
    )
    with pytest.raises(Refused, match=error):
        compile_onnx(tmp_path, model)


def test_scan_along_other_axes_and_backward(tmp_path):
    model = parse_onnx(
        """g (float[N] s, float[N, T] x, float[T, N] w)
            => (float[N] last, float[N, T] y, float[T, N] z) {
          last, y, z = Scan(s, x, w) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
              scan_input_directions = [1, 0], scan_output_axes = [1, 0],
              scan_output_directions = [1, 0], body = b (float[N] old, float[N] a, float[N] b)
              => (float[N] new, float[N] sum, float[N] product) {
            new = Add(old, a)
            sum = Identity(new)
            product = Mul(a, b)
          }>
        }"""
    )
    program = compile_onnx(tmp_path, model)
    for n, t in (3, 5), (2, 0), (0, 2):
        s, x, w = normal(n), normal(n, t), normal(t, n)
        sums = s[:, None] + x[:, ::-1].cumsum(1)[:, ::-1]
        assert_outputs(program(s, x, w), [s + x.sum(1), sums, x.T[::-1] * w])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step_rnn(x, h, _, r, bias):
    return (np.maximum(x + h @ r.T + bias, (x + h @ r.T + bias) / 4),)


def step_gru(x, h, _, r, bias):
    (xz, xr, xh), (hz, hr, hh) = np.split(x, 3), np.split(h @ r.T + bias, 3)
    z = sigmoid(xz + hz)
    return ((1 - z) * np.tanh(xh + sigmoid(xr + hr) * hh) + z * h,)


def step_lstm(x, h, c, r, bias):
    i, o, f, fresh = np.split(np.clip(x + h @ r.T + bias, -1.5, 1.5), 4)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(fresh)
    return sigmoid(o) * np.tanh(c), c


RECURRENCES = {
    "RNN": (
        step_rnn,
        1,
        'activations = ["LeakyRelu", "LeakyRelu"], activation_alpha = [0.25, 0.25]',
    ),
    "GRU": (step_gru, 3, "linear_before_reset = 1"),
    "LSTM": (step_lstm, 4, "clip = 1.5"),
}


@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize("kind", RECURRENCES)
def test_both_directions_of_ragged_sequences(tmp_path, kind, layout):
    step, gates, attributes = RECURRENCES[kind]
    count = 1 + (kind == "LSTM")
    first, last = ["h0", "c0"][:count], ["h", "c"][:count]
    state, image = ("B, 2, 5", "B, T") if layout else ("2, B, 5", "T, B")
    model = parse_onnx(
        f"""g (float[{image}, 3] x, int32[B] lengths,
               {", ".join(f"float[{state}] {s}" for s in first)})
            => (float[?, ?, ?, 5] y, {", ".join(f"float[{state}] {s}" for s in last)}) {{
          y, {", ".join(last)} = {kind}<direction = "bidirectional", hidden_size = 5,
              layout = {layout}, {attributes}>(x, w, r, b, lengths, {", ".join(first)})
        }}"""
    )
    w, r, b = normal(2, 5 * gates, 3) / 2, normal(2, 5 * gates, 5) / 3, normal(2, 10 * gates)
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, (w, r, b), "wrb"))
    program = compile_onnx(tmp_path, model)

    x, lengths = normal(4, 3, 3), np.array([4, 1, 3], np.int32)
    starts = list(normal(count, 2, 3, 5))
    y, states = np.zeros((4, 2, 3, 5), np.float32), np.array(starts)
    for way, row in np.ndindex(2, 3):
        own = states[:, way, row]
        for t in range(lengths[row])[:: 1 - 2 * way]:
            input_bias, bias = np.split(b[way], 2)
            own[:] = step(x[t, row] @ w[way].T + input_bias, own[0], own[-1], r[way], bias)
            y[t, way, row] = own[0]
    if layout:
        x, y = x.swapaxes(0, 1), y.transpose(2, 0, 1, 3)
        starts, states = ([s.swapaxes(0, 1) for s in each] for each in (starts, states))
    assert_outputs(program(x, lengths, *starts), [y, *states])
    with pytest.raises(Refused, match="index -1 is out of range"):
        program(x, lengths - 2, *starts)
