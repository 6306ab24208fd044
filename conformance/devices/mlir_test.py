"""MLIR programs on several logical devices, against NumPy and the reference."""

import json

import numpy as np
import pytest

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    compile_mlir,
    name_inputs,
    normal,
    tercet,
)
from conformance.harness.tensor_files import write_tensor

MIXED = ["--device=cpu,vulkan,hopper-sim,cpu,hopper-sim,cpu"]


def inspect(program):
    return json.loads(tercet("inspect", program.artifact, "--json"))


def routes(program):
    return sorted((each["source"], each["target"]) for each in inspect(program)["transfers"])


def constant(value):
    shape = "x".join(map(str, value.shape))
    return f'arith.constant dense<"0x{value.tobytes().hex()}"> : tensor<{shape}xf32>'


def matmul(name, x, w, columns, attributes=""):
    """`x` is ?xK, `w` an array."""
    return f"""
      %{name}_w = {constant(w)}
      %{name}_e = tensor.empty(%rows) : tensor<?x{columns}xf32>
      %{name}_z = linalg.fill ins(%zero : f32) outs(%{name}_e : tensor<?x{columns}xf32>)
          -> tensor<?x{columns}xf32>
      %{name} = linalg.matmul {attributes}
          ins(%{x}, %{name}_w : tensor<?x{len(w)}xf32>, tensor<{len(w)}x{columns}xf32>)
          outs(%{name}_z : tensor<?x{columns}xf32>) -> tensor<?x{columns}xf32>"""


def layers(depth, width, body):
    return f"""
    func.func @main(%x: tensor<?x{depth}xf32>) -> tensor<?x{width}xf32> {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %rows = tensor.dim %x, %c0 : tensor<?x{depth}xf32>
      {body}
      return %y : tensor<?x{width}xf32>
    }}"""


@pytest.mark.parametrize(
    "shard", [[3], [4], [1, 3], [1, 4], [1, 1, 3], [1, 1, 4], [2, 1, 3], [1, 1, 6]], ids=str
)
def test_a_matmul_is_cut_along_any_loop(tmp_path, shard):
    w = normal(13, 10)
    text = layers(13, 10, matmul("y", "x", w, 10, f"{{tercet.shard = {shard}}}"))
    program = compile_mlir(tmp_path, text)
    for rows in 0, 2, 7:
        x = normal(rows, 13)
        assert_outputs(program(x, flags=MIXED if rows == 7 else ["--device=cpu"]), [x @ w])
    devices = inspect(program)["devices"]
    assert len(devices) == np.prod(shard)
    assert all(device["kernels"] for device in devices)


def test_each_device_holds_its_share_of_the_weights(tmp_path):
    first, second = normal(64, 256), normal(256, 64)
    text = layers(64, 64, matmul("h", "x", first, 256) + matmul("y", "h", second, 64))
    for split in "tensor", "pipeline":
        program = compile_mlir(tmp_path, text, f"--split={split}", "--device=cpu,cpu")
        x = normal(5, 64)
        assert_outputs(program(x, flags=MIXED), [x @ first @ second], atol=1e-3)
        weights = [device["weight_bytes"]["cpu"] for device in inspect(program)["devices"]]
        assert weights == [first.nbytes] * 2
        # Columns and then the sum: the hidden tensor never moves.
        assert routes(program) == ([(0, 1), (1, 0)] if split == "tensor" else [(0, 1)])


@pytest.mark.parametrize("boundary", range(4))
def test_projections_that_cross_one_boundary(tmp_path, boundary):
    weights = [normal(8, 8) + i for i in range(4)]
    body = matmul("h", "x", weights[0], 8, "{tercet.device = 0}")
    for i, name in enumerate("qkv"):
        body += matmul(name, "h", weights[i + 1], 8, f"{{tercet.device = {int(i >= boundary)}}}")
    body += """
      %qk = arith.mulf %q, %k {tercet.device = 1} : tensor<?x8xf32>
      %y = arith.subf %qk, %v {tercet.device = 1} : tensor<?x8xf32>"""
    program = compile_mlir(tmp_path, layers(8, 8, body))
    x = normal(3, 8)
    q, k, v = (x @ weights[0] @ w for w in weights[1:])
    assert_outputs(program(x, flags=MIXED), [q * k - v], rtol=1e-4, atol=1e-2)
    assert routes(program) == [(0, 1)] * min(boundary + 1, 3)


def test_a_value_is_made_where_it_is_pinned(tmp_path):
    program = compile_mlir(
        tmp_path,
        """func.func @main(%x: tensor<4xf32> {tercet.device = 1})
            -> (tensor<4xf32> {tercet.device = 2}, tensor<4xf32> {tercet.device = 1}) {
          %one = arith.constant {tercet.device = 0} dense<1.0> : tensor<4xf32>
          %y = arith.addf %x, %one {tercet.device = 0} : tensor<4xf32>
          return %y, %one : tensor<4xf32>, tensor<4xf32>
        }""",
    )
    x = normal(4)
    assert_outputs(program(x, flags=MIXED), [x + 1, np.ones(4, np.float32)])
    described = inspect(program)
    assert [each["device"] for each in described["inputs"] + described["outputs"]] == [1, 2, 1]
    assert routes(program) == [(0, 2), (1, 0)]
    assert [len(device["kernels"]) for device in described["devices"]] == [1, 1, 0]


def test_redundant_transfers_go_and_placement_stays(tmp_path):
    described = []
    for detour in [], [1], [0, 2, 1, 1]:
        hops = "".join(
            f"%t{i + 1} = tercet.transfer %t{i} to {device} : tensor<4xf32>\n"
            for i, device in enumerate(detour)
        )
        program = compile_mlir(
            tmp_path,
            f"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
              %a = math.absf %x : tensor<4xf32>
              %t0 = tercet.transfer %a to 1 : tensor<4xf32>
              {hops}
              %y = arith.mulf %t{len(detour)}, %t{len(detour)} : tensor<4xf32>
              return %y : tensor<4xf32>
            }}""",
        )
        assert_outputs(program(normal(4)), [normal(4) ** 2])
        assert routes(program) == [(0, 1)]
        described.append([inspect(program)[key] for key in ("devices", "outputs")])
    assert described[0] == described[1] == described[2]


def test_a_loop_carries_tensors_between_devices(tmp_path):
    text = """func.func @main(%x: tensor<?xi32>, %n: index) -> (tensor<?xi32>, tensor<?xi32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %x)
          -> (tensor<?xi32>, tensor<?xi32>) {
        %sum = arith.addi %a, %b {tercet.device = 1} : tensor<?xi32>
        %first = tensor.extract %sum[%c0] : tensor<?xi32>
        %odd = arith.trunci %first : i32 to i1
        %next = scf.if %odd -> tensor<?xi32> {
          %twice = arith.addi %b, %b {tercet.device = 2} : tensor<?xi32>
          scf.yield %twice : tensor<?xi32>
        } else {
          scf.yield %b : tensor<?xi32>
        }
        %marked = tensor.insert %first into %next[%c1] : tensor<?xi32>
        scf.yield %marked, %sum : tensor<?xi32>, tensor<?xi32>
      }
      return %r#0, %r#1 : tensor<?xi32>, tensor<?xi32>
    }"""
    for policy in "push", "pull":
        program = compile_mlir(tmp_path, text, f"--transfer={policy}")
        side = "source" if policy == "push" else "target"
        assert all(each["executor"] == each[side] for each in inspect(program)["transfers"])
        for count in 0, 7:
            a = b = x = np.int32([1, 2, 3])
            for _ in range(count):
                total = a + b
                a, b = b * (1 + total[0] % 2), total
                a[1] = total[0]
            assert_outputs(program(x, np.int64(count), flags=MIXED), [a, b])


SCATTER = """func.func @main(%table: tensor<?x5xi32>, %rows: tensor<?x1xi64>, %new: tensor<?x4xi32>)
    -> tensor<?x5xi32> {
  %y = tercet.scatter %new into %table[%rows] batch_dims [0] index_dims [0] update_dims [-1, 1]
      {tercet.shard = SHARD} : tensor<?x4xi32> into tensor<?x5xi32>[tensor<?x1xi64>]
  return %y : tensor<?x5xi32>
}"""


@pytest.mark.parametrize("shard", ["[3]", "[1, 3]", "[2, 2]"])
def test_a_scatter_wraps_and_checks_against_the_whole(tmp_path, shard):
    program = compile_mlir(tmp_path, SCATTER.replace("SHARD", shard))
    table = np.arange(35, dtype=np.int32).reshape(7, 5)
    rows = np.int64([[6], [-7], [2], [-1], [3], [2]])
    new = -np.arange(24, dtype=np.int32).reshape(6, 4)
    expected = table.copy()
    for row, values in zip(rows[:, 0], new, strict=True):
        expected[row, :4] = values
    assert_outputs(program(table, rows, new, flags=MIXED), [expected])
    rows[4] = 7
    with pytest.raises(Refused, match="index 7 is out of range for a dimension of size 7"):
        program(table, rows, new, flags=MIXED)


def test_a_scatter_checks_the_indices_of_pieces_that_nothing_reads(tmp_path):
    text = """func.func @main(%table: tensor<4x5xi32>, %at: tensor<4x1xi64>, %new: tensor<4xi32>)
        -> tensor<2x5xi32> {
      %all = tercet.scatter %new into %table[%at] batch_dims [0] index_dims [1] update_dims [0]
          {tercet.shard = [2]} : tensor<4xi32> into tensor<4x5xi32>[tensor<4x1xi64>]
      %top = tensor.extract_slice %all[0, 0] [2, 5] [1, 1] : tensor<4x5xi32> to tensor<2x5xi32>
      %y = linalg.add {tercet.shard = [2]} ins(%top, %top : tensor<2x5xi32>, tensor<2x5xi32>)
          outs(%top : tensor<2x5xi32>) -> tensor<2x5xi32>
      return %y : tensor<2x5xi32>
    }"""
    program = compile_mlir(tmp_path, text)
    table, new = np.zeros((4, 5), np.int32), np.ones(4, np.int32)
    assert_outputs(program(table, np.c_[0:4], new), [2 * np.eye(2, 5, dtype=np.int32)])
    with pytest.raises(Refused, match="index 9 is out of range"):
        program(table, np.c_[[0, 1, 2, 9]], new)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("tercet.device = 64", "must be a device from 0 to 63"),
        ('tercet.device = "gpu"', "must be a device from 0 to 63"),
        ("tercet.shard = [2, 2, 2, 2]", "at most 3 counts"),
        ("tercet.shard = [0]", "must be positive"),
        ("tercet.shard = [2], tercet.device = [0]", "list of 2 devices"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, attributes, message):
    with pytest.raises(Refused, match=r"model.mlir:\d+:\d+: .*" + message):
        compile_mlir(tmp_path, layers(2, 2, matmul("y", "x", normal(2, 2), 2, f"{{{attributes}}}")))


PINNED = """func.func @main(%x: tensor<4xf32> {tercet.name = "cache", tercet.device = 2})
    -> (tensor<4xf32> {tercet.name = "next", tercet.device = 1}) {
  %y = arith.negf %x : tensor<4xf32>
  return %y : tensor<4xf32>
}"""


def test_a_conflict_names_both_places(tmp_path):
    with pytest.raises(Refused, match=r'"cache" is on device 2.*"next" on device 1'):
        compile_mlir(tmp_path, PINNED, "--donate=cache=next")
    with pytest.raises(Refused, match="says where its ops run"):
        compile_mlir(tmp_path, PINNED, "--split=tensor", "--device=cpu,cpu")
    with pytest.raises(Refused, match="give it with --device"):
        compile_mlir(tmp_path, layers(2, 2, matmul("y", "x", normal(2, 2), 2)), "--split=tensor")


def test_the_trace_has_a_track_for_each_queue(tmp_path):
    program = compile_mlir(tmp_path, PINNED)
    call = ["run", program.artifact, *name_inputs([write_tensor(tmp_path / "x", normal(4))])]
    call += ["--output-dir", tmp_path / "out"]
    with pytest.raises(Refused, match="3 logical devices, but 2 are given"):
        tercet(*call, "--device=cpu,cpu")
    tercet(*call, "--device=cpu,vulkan,cpu", "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert len(tracks) == 6
    kernel, transfer = (event for event in events if event["ph"] == "X")
    assert tracks[kernel["tid"]].startswith("device 2 kernels")
    assert tracks[transfer["tid"]].startswith("device 2 transfers")
    assert (transfer["name"], transfer["args"]) == ("transfer 2 -> 1", {"bytes": 16})
    assert transfer["ts"] >= kernel["ts"] + kernel["dur"]
    assert "2 -> 1  push  f32[4], 16 bytes, from model.mlir:3" in tercet(
        "inspect", program.artifact
    )
