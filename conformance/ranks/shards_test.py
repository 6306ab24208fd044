"""Arguments, results and carried values that stay in shards, in one process and across ranks."""

import json
import os
import sys

import ml_dtypes
import numpy as np
import pytest

import tercet
from conformance.harness.programs import EVERY_TARGET, Refused, normal, parse_onnx
from conformance.harness.programs import tercet as run_command
from conformance.ranks.jobs import finish, run_script, start

GPUS = "hopper-sim:0,hopper-sim:1,hopper-sim:2"
# Each turn doubles the state, and then `new` replaces the rows that are `at`.
STATE = """
func.func @main(%state: tensor<?x?xf32> {tercet.name = "state", tercet.shard = [1, 3]},
                %new: tensor<?x?xf32>, %at: tensor<?x1xi64>, %turns: tensor<i64>)
    -> (tensor<?x?xf32> {tercet.name = "after"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %same = arith.maxsi %turns, %turns {tercet.device = 2} : tensor<i64>
  %read = tensor.extract %same[] : tensor<i64>
  %count = arith.index_cast %read : i64 to index
  %doubled = scf.for %i = %c0 to %count step %c1 iter_args(%x = %state) -> tensor<?x?xf32> {
    %twice = arith.addf %x, %x : tensor<?x?xf32>
    scf.yield %twice : tensor<?x?xf32>
  }
  %after = tercet.scatter %new into %doubled[%at] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<?x?xf32> into tensor<?x?xf32>[tensor<?x1xi64>]
  return %after : tensor<?x?xf32>
}"""
# The second check fails too if the first has, since its index is then what the kernel left.
CHAIN = """
func.func @main(%table: tensor<4xi64>, %at: tensor<2xi64>) -> tensor<2xi64> {
  %empty = tensor.empty() : tensor<2xi64>
  %first = linalg.map ins(%at : tensor<2xi64>) outs(%empty : tensor<2xi64>) {tercet.device = 2}
    (%place: i64) {
      %index = arith.index_cast %place : i64 to index
      %element = tensor.extract %table[%index] : tensor<4xi64>
      linalg.yield %element : i64
    }
  %second = linalg.map ins(%first : tensor<2xi64>) outs(%empty : tensor<2xi64>) {tercet.device = 0}
    (%place: i64) {
      %index = arith.index_cast %place : i64 to index
      %element = tensor.extract %table[%index] : tensor<4xi64>
      linalg.yield %element : i64
    }
  return %second : tensor<2xi64>
}"""


def build(folder, text, *flags):
    (model := folder / "model.mlir").write_text(text)
    run_command("compile", model, "-o", artifact := folder / "model.tct", *EVERY_TARGET, *flags)
    return artifact


def pass_through(shape, given, taken):
    kind = f"tensor<{shape}>"
    return (
        f"func.func @main(%x: {kind} {{{given}}}) -> ({kind} {{{taken}}}) {{ return %x : {kind} }}"
    )


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return build(tmp_path_factory.mktemp("state"), STATE, "--donate=state=after")


@pytest.mark.parametrize(
    "devices",
    [
        "cpu",
        "vulkan,hopper-sim,cpu",
        GPUS,
        "cpu@1,cpu@2,vulkan@0",
        "hopper-sim@2,hopper-sim:1@1,hopper-sim@1",
    ],
)
def test_state_stays_in_its_shards(state, devices):
    script = """
        model = tercet.load(sys.argv[1], sys.argv[2])
        expected = np.arange(7000, dtype=np.float32).reshape(1000, 7)
        state = model.put("state", expected)
        for turns in 2, 0, 3:
            new = np.full((1, 7), turns, np.float32)
            (state,), traffic = model.measure(state, new, [[turns]], turns)
            expected *= 2**turns
            expected[turns] = new
            assert traffic.copied_bytes == 0 and traffic.transferred_bytes < 100, traffic
            np.testing.assert_array_equal(state.numpy(), expected)
        # Fewer columns than devices.
        (state,) = model(np.ones((2, 2), np.float32), np.zeros((1, 2), np.float32), [[0]], 1)
        print(state.numpy().tolist())
        print("NCCL" in model.describe_devices()[0])
    """
    uses_nccl = all(each.startswith("hopper") for each in devices.split(","))
    text = run_script(3 if "@" in devices else 1, script, state, devices)
    assert text == f"[[0.0, 0.0], [2.0, 2.0]]\n{uses_nccl}\n"


def test_inspect_shows_the_shards(state):
    signature = json.loads(run_command("inspect", state, "--json"))
    for parameter in signature["inputs"][0], signature["outputs"][0]:
        assert parameter["shards"] == {"parts": [1, 3], "devices": [0, 1, 2]}
    assert "in 1 x 3 shards on devices 0 1 2" in run_command("inspect", state)


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("i4", ml_dtypes.int4)])
def test_a_result_may_be_sharded_in_another_way(tmp_path, element, dtype):
    grid = "tercet.shard = [2, 1, 3], tercet.device = [1, 0, 2, 2, 1, 0]"
    model = tercet.load(
        build(tmp_path, pass_through(f"?x3x?x{element}", grid, "tercet.shard = [1, 2]"))
    )
    for shape in (5, 3, 7), (1, 3, 2), (0, 3, 4):
        x = np.random.default_rng(0).integers(-8, 8, shape).astype(dtype)
        (y,) = model(x)
        # The result is not sharded as the argument is.
        for each in y, model(y)[0]:
            np.testing.assert_array_equal(each.numpy().astype(int), x.astype(int), strict=True)


def test_a_model_with_no_shards_takes_them(tmp_path):
    (y,) = tercet.load(build(tmp_path, pass_through("?xf32", "", "tercet.shard = [2]")))(
        x := normal(5)
    )
    np.testing.assert_array_equal(
        tercet.load(build(tmp_path, pass_through("?xf32", "", "")))(y)[0].numpy(), x
    )


@pytest.mark.parametrize(
    ("given", "taken", "message"),
    [
        ("tercet.shard = [2, 2]", "", "input 0: tercet.shard must be a list of at most 1 counts"),
        (
            "",
            "tercet.shard = [2], tercet.device = 1",
            "output 0: tercet.device must be a list of 2",
        ),
        ("tercet.shard = [2]", "tercet.shard = [3]", "which is sharded in another way"),
        ("tercet.device = 1", "tercet.shard = [3]", "which is sharded in another way"),
    ],
)
def test_a_bad_sharding_is_named(tmp_path, given, taken, message):
    with pytest.raises(Refused, match=message):
        build(tmp_path, pass_through("?xf32", given, taken), "--donate=0=0")


def test_split_tensor_shards_a_cache_by_its_heads():
    text = """g (float[1, 4, S, 8] cache, float[1, 4, 1, 8] new, int64[1] at, float[1, 4, 1, 8] q)
        => (updated, y) {
      updated = TensorScatter(cache, new, at)
      y = Attention(q, updated, updated)
    }"""
    whole, split = (
        tercet.compile(parse_onnx(text, 24), donate={"cache": "updated"}, **options)
        for options in ({}, {"device": "cpu,cpu", "split": "tensor"})
    )
    moved = set()
    for length in 3, 500:
        cache, rest = normal(1, 4, length, 8), (normal(1, 4, 1, 8), [2], normal(1, 4, 1, 8))
        outputs, traffic = split.measure(split.put("cache", cache), *rest)
        for ours, expected in zip(outputs, whole(cache, *rest), strict=True):
            np.testing.assert_allclose(ours.numpy(), expected.numpy(), atol=1e-6)
        moved.add((traffic.transferred_bytes, traffic.copied_bytes))
    assert len(moved) == 1


@pytest.mark.parametrize("devices", [GPUS, "hopper-sim@0,hopper-sim@1,hopper-sim@2"])
def test_with_nccl_the_first_failure_counts_and_the_next_call_works(tmp_path, devices):
    script = """
        model = tercet.load(sys.argv[1], sys.argv[2])
        ring = [1, 2, 3, 0]
        for table, at in (ring, [1, 77]), (ring, [1, 2]), ([9] * 4, [0, 0]), ([3] * 4, [0, 0]):
            try:
                print(model(table, at)[0].numpy())
            except tercet.Error as error:
                print(str(error).split("index ")[1].split()[0])
    """
    text = run_script(3 if "@" in devices else 1, script, build(tmp_path, CHAIN), devices)
    assert text == "77\n[3 0]\n9\n[3 3]\n"


def test_a_gpu_may_wait_for_its_neighbour_by_way_of_another_rank(tmp_path):
    text = """func.func @main(%x: tensor<2xf32> {tercet.device = 1}) -> tensor<2xf32> {
      %y = arith.addf %x, %x {tercet.device = 2} : tensor<2xf32>
      %z = arith.addf %y, %y {tercet.device = 0} : tensor<2xf32>
      return %z : tensor<2xf32>
    }"""
    script = """
        model = tercet.load(sys.argv[1], "hopper-sim:0@0,hopper-sim:1@0,hopper-sim@1")
        print(model(np.ones(2, np.float32))[0].numpy())
    """
    assert run_script(2, script, build(tmp_path, text)) == "[4. 4.]\n"


def test_a_rank_that_stops_early_frees_the_gpus_of_the_others(state):
    script = """
        model = tercet.load(sys.argv[1], "hopper-sim@0,hopper-sim@1,hopper-sim@2")
        for rows in 300_000, 2:
            state, new = np.ones((2, 3), np.float32), np.ones((rows, 3), np.float32)
            try:
                print(model(state, new, [[0]] * rows, 1)[0].numpy().sum())
            except tercet.Error as error:
                print("no memory left" in str(error))
    """
    command = sys.executable, "-c", "import sys, numpy as np, tercet\nif True:" + script, state
    # Rank 1 has no room for its part of `new`, which rank 0 is by then sending.
    starved = "-n", "1", "-env", "TERCET_SIM_MEMORY_MIB", "1", *command
    assert finish(start("-n", "1", *command, ":", *starved, ":", "-n", "1", *command)) == (
        0,
        "True\n9.0\n",
    )


def test_a_rank_checks_its_own_weights_and_reads_no_others(tmp_path):
    first, second = normal(2, 5000)
    text = f"""func.func @main(%x: tensor<5000xf32>) -> tensor<5000xf32> {{
      %a = arith.constant dense<"0x{first.tobytes().hex()}"> : tensor<5000xf32>
      %b = arith.constant dense<"0x{second.tobytes().hex()}"> : tensor<5000xf32>
      %y = arith.addf %x, %a {{tercet.device = 0}} : tensor<5000xf32>
      %z = arith.addf %y, %b {{tercet.device = 1}} : tensor<5000xf32>
      return %z : tensor<5000xf32>
    }}"""
    good = build(tmp_path, text)
    (bad := tmp_path / "bad.tct").write_bytes(
        good.read_bytes().replace(first.tobytes(), bytes(20000))
    )
    np.save(tmp_path / "x.npy", np.zeros(5000, np.float32))
    run = (
        "-n",
        "1",
        os.environ["TERCET"],
        "run",
        "--device=cpu@0,cpu@1",
        f"--input=0={tmp_path}/x.npy",
        f"--output-dir={tmp_path}/out",
    )
    assert finish(start(*run, good, ":", *run, bad)) == (0, "")
    np.testing.assert_array_equal(np.load(tmp_path / "out/0.npy"), first + second)
    status, message = finish(start(*run, bad, ":", *run, good))
    assert (
        status != 0 and "bad.tct': the artifact is corrupt: its checksum does not match" in message
    )
