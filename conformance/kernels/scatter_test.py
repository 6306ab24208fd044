"""Scatters and gathers, on every device."""

import json
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from conformance.harness.programs import (
    Program,
    Refused,
    assert_outputs,
    compile_mlir,
    compile_onnx,
    normal,
    parse_onnx,
    tercet,
)
from conformance.harness.scatters import Scatter, tensor

Compile = Callable[..., Program]


@pytest.fixture
def mlir(tmp_path: Path) -> Compile:
    return lambda text: compile_mlir(tmp_path, text)


@pytest.fixture
def model(tmp_path: Path) -> Compile:
    return lambda text: compile_onnx(tmp_path, parse_onnx(text, 24))


def integers(low: int, high: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(low, high, shape)


def count_kernels(program: Program) -> int:
    return len(json.loads(tercet("inspect", program.artifact, "--json"))["kernels"])


def assert_exact(actual: list[np.ndarray], *expected: np.ndarray) -> None:
    assert_outputs(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("inner", [[8], [32, 16, 100]])
def test_few_updates_into_a_huge_bound(mlir: Compile, inner: list[int], bounded: bool) -> None:
    rank, x = 1 + len(inner), tensor(["?", *inner], "f16")
    i = tensor([8, 16, rank], "i32")
    scatter = Scatter([0, 1], list(range(rank)), [-1, -1])
    program = mlir(f"""
      func.func @main(%n: index, %i: {i}, %u: tensor<8x16xf16>) -> {x} {{
        %most = arith.constant {2**53} : index
        %bounded = arith.minui %n, %most : index
        %one = arith.constant 1.0 : f16
        %x = tensor.splat %one[{"%bounded" if bounded else "%n"}] : {x}
        %0 = tercet.scatter %u into %x[%i] batch_dims [0, 1] index_dims {scatter.index_dims}
            update_dims [-1, -1] : tensor<8x16xf16> into {x}[{i}]
        return %0 : {x}
      }}""")
    data, updates = np.ones([5, *inner], np.float16), normal(8, 16).astype(np.float16)
    indices = (integers(0, 1000, 8, 16, rank) % data.shape).astype(np.int32)
    assert_exact(program(np.int64(5), indices, updates), scatter.apply(data, indices, updates))
    with pytest.raises(Refused, match=r"too large|overflow"):
        program(np.int64(2**53), indices, updates)


def test_window_outside_the_destination_is_dropped_whole(mlir: Compile) -> None:
    program = mlir(Scatter([0], [0], [-1, 0], drop=True).program(["?"], ["?", "?"], "i32"))
    data, updates = np.zeros(6, np.int32), np.arange(1, 19, dtype=np.int32).reshape(6, 3)
    indices = np.array([[1], [4], [6], [-7], [-2], [2**63 - 1]])
    assert_exact(program(data, indices, updates), np.array([0, 1, 2, 3, 0, 0], np.int32))
    assert_exact(program(data[:2], 0 * indices, updates), data[:2])


def test_window_outside_the_destination_fails(mlir: Compile) -> None:
    program = mlir(Scatter([0], [0], [-1, 0, 1]).program(["?", "?"], ["?", "?", "?"]))
    for index, window, message in [
        (4, (3, 2), "index 4 with a window of 3 is out of range for a dimension of size 6"),
        (-2, (3, 2), "index -2 with a window of 3 is out of range"),
        (0, (7, 2), "index 0 with a window of 7 is out of range"),
        (6, (1, 2), "index 6 is out of range for a dimension of size 6"),
        (0, (1, 3), "dimension 1 of the destination has size 2, but the updates need 3"),
    ]:
        with pytest.raises(Refused, match=r"model\.mlir:2:\d+: " + message):
            program(normal(6, 2), np.array([[0], [index], [99]]), normal(3, *window))
    with pytest.raises(Refused, match="dimension 0 of the indices should be 3, but is 2"):
        program(normal(6, 2), np.array([[0], [1]]), normal(3, 1, 2))


@pytest.mark.parametrize("window", [1, 40])
def test_duplicates_add_in_order_at_any_thread_count(model: Compile, window: int) -> None:
    program = model(f"""g (float[R,{window}] x, int64[N,1] i, float[N,{window}] u) => (float[R,?] y)
        {{ y = ScatterND<reduction = "add">(x, i, u) }}""")
    data, indices, updates = normal(300, window), integers(0, 300, 30000, 1), normal(30000, window)
    expected = data.copy()
    np.add.at(expected, indices[:, 0], updates)
    for threads in (1, 2, 8):
        assert_exact(program(data, indices, updates, flags=[f"--threads={threads}"]), expected)


@pytest.mark.parametrize("reduction", ["add", "mul", "min", "max"])
def test_reduction_follows_the_element_type(model: Compile, reduction: str) -> None:
    types = {
        "int32": np.int32,
        "uint32": np.uint32,
        "float": np.float32,
        "int16": np.int16,
        "bfloat16": ml_dtypes.bfloat16,
        "bool": np.bool_,
    }
    program = model(
        f"g (int64[N] i, {', '.join(f'{t}[9] x_{t}, {t}[N] u_{t}' for t in types)})"
        f" => ({', '.join(f'{t}[9] y_{t}' for t in types)}) {{"
        + " ".join(
            f'y_{t} = ScatterElements<reduction = "{reduction}">(x_{t}, i, u_{t})' for t in types
        )
        + "}"
    )
    indices, inputs, expected = integers(-9, 9, 20), [], []
    for dtype in types.values():
        data, updates = integers(-3, 4, 9).astype(dtype), (integers(-3, 4, 20) * 37).astype(dtype)
        if dtype is np.float32:
            updates[4] = np.nan
        inputs += [data, updates]
        expected.append(Scatter([0], [0], [-1], reduction).apply(data, indices[:, None], updates))
    assert_exact(program(indices, *inputs), *expected)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_elements_with_indices_smaller_than_the_data(model: Compile, axis: int) -> None:
    program = model(f"""g (float[A,B,C] x, int32[D,E,F] i, float[D,E,F] u)
        => (float[A,B,C] y, float[D,E,F] z) {{
        y = ScatterElements<axis = {axis}>(x, i, u)
        z = GatherElements<axis = {axis}>(x, i) }}""")
    data = normal(2, 3, 4)
    for shape in [(1, 3, 1), (2, 2, 3), (2, 0, 4)]:
        indices, updates = integers(-2, 2, *shape).astype(np.int32), normal(*shape)
        scattered, gathered = data.copy(), np.empty_like(updates)
        for point in np.ndindex(shape):
            position = list(point)
            position[axis] = indices[point]
            scattered[tuple(position)], gathered[point] = updates[point], data[tuple(position)]
        assert_exact(program(data, indices, updates), scattered, gathered)
    with pytest.raises(Refused, match="of indices is 5; expected at most"):
        program(data, np.zeros((5, 5, 5), np.int32), normal(5, 5, 5))


def test_negative_and_empty(model: Compile) -> None:
    program = model("""g (float[R,C] x, int64[N,1] i, float[N,C] u) => (float[R,C] y)
        { [update] y = ScatterND(x, i, u) }""")
    data, updates, none = normal(3, 2), normal(2, 2), np.zeros((0, 1), np.int64)
    assert_exact(
        program(data, np.array([[-1], [-3]]), updates), np.stack([updates[1], data[1], updates[0]])
    )
    assert_exact(program(data, none, normal(0, 2)), data)
    assert_exact(program(normal(0, 2), none, normal(0, 2)), normal(0, 2))
    for shape, index in [((3, 2), -4), ((3, 2), 3), ((0, 2), 0), ((0, 2), -1), ((3, 0), 3)]:
        message = rf'"update" \(ScatterND\): index {index} is out of range .* size {shape[0]}'
        with pytest.raises(Refused, match=message):
            program(normal(*shape), np.array([[index]]), normal(1, shape[1]))


@pytest.mark.parametrize(
    ("node", "rank"), [("Gather(x, i)", 3), ("GatherElements(x, i)", 2), ("GatherND(x, i)", 2)]
)
def test_gather_wraps_once_and_checks(model: Compile, node: str, rank: int) -> None:
    program = model(
        f"g (float[R,1] x, int64[N,1] i) => (float[{','.join('?' * rank)}] y) {{ y = {node} }}"
    )
    data, indices = normal(5, 1), integers(-5, 5, 40, 1)
    assert_exact(program(data, indices), data[indices].reshape([40, 1, 1][:rank]))
    assert_exact(program(data[:0], indices[:0]), data[:0].reshape([0, 1, 1][:rank]))
    for rows, index in [(5, 5), (5, -6), (0, 0)]:
        with pytest.raises(Refused, match=f"Gather.*index {index} is out of range .* size {rows}"):
            program(data[:rows], np.array([[index]]))


@pytest.mark.parametrize("mode", ["linear", "circular"])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_cache_update(model: Compile, mode: str, axis: int) -> None:
    text = f"""g (float[A,B,C,D] cache, float[E,F,G,H] new, int64[A] at) => (float[A,B,C,D] y) {{
        twice = Add(new, new)
        y = TensorScatter<mode = "{mode}", axis = {axis}>(cache, twice, at) }}"""
    program, peer, cache = model(text), ReferenceEvaluator(parse_onnx(text, 24)), normal(3, 7, 7, 7)
    calls = [(1, [0, 6, 3]), (4, [3, 0, 1]), (7, [0, 0, 0]), (0, [7, 0, 2])]
    if mode == "circular":
        calls += [(4, [5, 2**62, -3]), (7, [1, 6, 13])]
    for length, starts in calls:
        new, at = (
            normal(*(length if d == axis else n for d, n in enumerate(cache.shape))),
            np.array(starts),
        )
        assert_exact(
            program(cache, new, at), *peer.run(None, {"cache": cache, "new": new, "at": at})
        )
    if mode == "linear":
        with pytest.raises(Refused, match="index 1 with a window of 7 is out of range"):
            program(cache, cache, np.array([0, 1, 0]))
    with pytest.raises(Refused, match="the update has 14 positions, but the cache has only 7"):
        program(cache, np.concatenate([cache, cache], axis), np.array([0, 0, 0]))


def test_cache_of_four_bits(model: Compile) -> None:
    program = model("""g (int4[1,S,5] cache, int4[1,1,5] new, int64[1] at) => (int4[1,S,5] y)
        { y = TensorScatter(cache, new, at) }""")
    cache, new = (integers(-8, 8, 1, n, 5).astype(ml_dtypes.int4) for n in (3, 1))
    for at in range(3):
        expected = cache.copy()
        expected[:, at] = new[:, 0]
        assert_exact(program(cache, new, np.array([at])), expected)


def test_rows_spelt_as_elements(model: Compile) -> None:
    program = model("""g (float[R,20] x, int64[N,1] rows, float[N,20] u) => (float[R,20] y) {
        shape = Shape(u)
        i = Expand(rows, shape)
        y = ScatterElements<reduction = "add">(x, i, u) }""")
    inputs = normal(6, 20), integers(-6, 6, 50, 1), normal(50, 20)
    assert_exact(program(*inputs), Scatter([0], [0], [-1, 1], "add").apply(*inputs))
    assert count_kernels(program) == 1


@pytest.mark.parametrize(
    ("bias", "order"), [([3, 1], [0, 1, 2]), ([70, 1, 1], [0, 1, 2]), ([5], [1, 2, 0])]
)
def test_updates_are_computed_as_they_are_written(
    model: Compile, bias: list[int], order: list[int]
) -> None:
    source = np.array([70, 3, 5])[np.argsort(order)].tolist()
    program = model(f"""g (float[R,3,5] x, int64[70,1] i, float{source} u, float{bias} b)
        => (float[R,3,5] y) {{
        t = Transpose<perm = {order}>(u)
        v = Sub(t, b)
        y = ScatterND<reduction = "max">(x, i, v) }}""")
    x, i, u, b = normal(40, 3, 5), integers(-40, 40, 70, 1), normal(*source), normal(*bias)
    expected = Scatter([0], [0], [-1, 1, 2], "max").apply(x, i, u.transpose(order) - b)
    assert_exact(program(x, i, u, b), expected)
    assert count_kernels(program) == 1


def test_destination_is_read_before_during_and_after(model: Compile) -> None:
    program = model("""g (float[4] x, int64[4] i) => (float[4] y, float[4] z, float[4] w) {
        a = Neg(x)
        y = ScatterElements(a, i, a)
        b = Mul(y, x)
        z = ScatterElements<reduction = "add">(y, i, b)
        w = Sub(a, z) }""")
    x = np.array([1, 2, 3, 4], np.float32)
    y = -x[::-1]
    z = y + (y * x)[::-1]
    assert_exact(program(x, np.array([3, 2, 1, 0])), y, z, -x - z)


def test_scatter_in_a_loop_with_a_captured_scalar(mlir: Compile) -> None:
    program = mlir("""
      func.func @main(%x: tensor<?xi32>, %i: tensor<3x1xi8>, %n: index) -> tensor<?xi32> {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %ones = arith.constant dense<1> : tensor<3xi32>
        %0 = scf.for %step = %c0 to %n step %c1 iter_args(%y = %x) -> tensor<?xi32> {
          %factor = arith.index_cast %step : index to i32
          %1 = tercet.scatter %ones into %y[%i] batch_dims [0] index_dims [0] update_dims [-1]
              : tensor<3xi32> into tensor<?xi32>[tensor<3x1xi8>] {
          ^bb0(%old: i32, %one: i32):
            %scaled = arith.muli %old, %factor : i32
            %new = arith.addi %scaled, %one : i32
            tercet.yield %new : i32
          }
          scf.yield %1 : tensor<?xi32>
        }
        return %0 : tensor<?xi32>
      }""")
    result = program(np.full(3, 9, np.int32), np.array([[0], [-1], [2]], np.int8), np.int64(3))
    assert_exact(result, np.array([5, 9, 15], np.int32))


def test_operands_that_are_casts(mlir: Compile) -> None:
    program = mlir("""
      func.func @main(%x: tensor<3xf32>, %i: tensor<2x1xi64>, %u: tensor<2xf32>) -> tensor<?xf32> {
        %y = tensor.cast %x : tensor<3xf32> to tensor<?xf32>
        %v = tensor.cast %u : tensor<2xf32> to tensor<?xf32>
        %0 = tercet.scatter %v into %y[%i] batch_dims [0] index_dims [0] update_dims [-1]
            drop_out_of_range : tensor<?xf32> into tensor<?xf32>[tensor<2x1xi64>]
        return %0 : tensor<?xf32>
      }""")
    x, u = normal(3), normal(2)
    assert_exact(program(x, np.array([[3], [1]]), u), np.array([x[0], u[1], x[2]]))


@pytest.mark.parametrize(("sizes", "element"), [("2 7 3 4", "f32"), ("? ? ? ?", "i8")])
def test_tosa(mlir: Compile, sizes: str, element: str) -> None:
    n, k, w, c = sizes.split()
    x, i, u = tensor([n, k, c], element), tensor([n, w], "i32"), tensor([n, w, c], element)
    program = mlir(f"""func.func @main(%x: {x}, %i: {i}, %j: {i}, %u: {u}) -> ({x}, {u}) {{
      %0 = tosa.scatter %x, %i, %u : ({x}, {i}, {u}) -> {x}
      %1 = tosa.gather %0, %j : ({x}, {i}) -> {u}
      return %0, %1 : {x}, {u}
    }}""")
    dtype = np.float32 if element == "f32" else np.int8
    data, updates = integers(0, 99, 2, 7, 4).astype(dtype), integers(0, 99, 2, 3, 4).astype(dtype)
    at, back = np.array([[[6, 0, 2], [1, 5, 3]], [[0, 1, 6], [3, 3, 4]]], np.int32)
    expected = Scatter([0, 1], [1], [0, -1, 2]).apply(data, at[..., None], updates)
    gathered = np.take_along_axis(expected, back[..., None], 1)
    assert_exact(program(data, at, back, updates), expected, gathered)
    with pytest.raises(Refused, match=r"mlir:2:.*index 7 is out of range .* size 7"):
        program(data, at + 1, back, updates)
    with pytest.raises(Refused, match=r"mlir:3:.*index 7 is out of range .* size 7"):
        program(data, at, back + 1, updates)


@pytest.mark.parametrize("source", [[3, 4, 1, 6], [3, 4, 6]])
def test_tensor_scatter(mlir: Compile, source: list[int]) -> None:
    x, i, u = "tensor<4x5x6xf32>", "tensor<3x1xindex>", tensor(source, "f32")
    program = mlir(f"""func.func @main(%x: {x}, %i: {i}, %u: {u}) -> {x} {{
      %0 = tensor.scatter %u into %x[%i] scatter_dims([1]) unique : ({u}, {x}, {i}) -> {x}
      return %0 : {x}
    }}""")
    data, indices, updates = normal(4, 5, 6), np.array([[4], [0], [2]]), normal(*source)
    expected = data.copy()
    expected[:, indices[:, 0]] = updates.reshape(3, 4, 6).swapaxes(0, 1)
    assert_exact(program(data, indices, updates), expected)
    with pytest.raises(Refused, match="index 5 is out of range"):
        program(data, indices + 1, updates)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("ScatterND(x, i, x)", "size 0 of updates is 3; expected 2"),
        ("ScatterND(x, at, x)", "last size of indices must be static, and at most 2"),
        ('ScatterElements<reduction = "mean">(x, i, u)', "reduction"),
        ("ScatterElements<axis = 2>(x, i, x)", "axis"),
        ("ScatterElements(x, i, x)", "size 0 of updates is 3; expected 2"),
        ("TensorScatter(x, x, at)", "the axis must not be 0"),
        ("TensorScatter<axis = 1>(x, x, i)", "write_indices has rank 2"),
    ],
)
def test_bad_node(model: Compile, node: str, message: str) -> None:
    with pytest.raises(Refused, match=message):
        model(
            f"g (float[3,4] x, int64[2,1] i, int64[3] at, float[2,1] u) => (float[3,4] y)"
            f"{{ y = {node} }}"
        )
