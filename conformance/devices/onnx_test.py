"""ONNX models whose nodes name stages and shards, against ONNX's own evaluator."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    compile_onnx,
    normal,
    parse_onnx,
    tercet,
)

MIXED = ["--device=cpu,hopper-sim,vulkan,hopper-sim"]


def build(text, devices, **weights):
    model = parse_onnx(text)
    model.ir_version = 11
    model.opset_import.add(domain="com.microsoft", version=1)
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    model.configuration.add(name="all", num_devices=devices)
    return model


def configure(model, output):
    node = next(node for node in model.graph.node if output in node.output)
    if not node.device_configurations:
        node.device_configurations.add(configuration_id="all")
    return node.device_configurations[0]


def shard(model, output, tensor, axis, devices):
    """Each of `devices` is one, or a list that all hold the shard."""
    spec = configure(model, output).sharding_spec.add(tensor_name=tensor)
    for entry in devices:
        key = entry if isinstance(entry, int) else -1 - len(spec.device)
        spec.device.append(key)
        if key < 0:
            spec.index_to_device_group_map.add(key=key, value=entry)
    spec.sharded_dim.add(axis=axis).simple_sharding.add(num_shards=len(devices))


def check(tmp_path, model, calls, *flags):
    program = compile_onnx(tmp_path, model, *flags)
    names = [each.name for each in model.graph.input]
    for number, inputs in enumerate(calls):
        expected = ReferenceEvaluator(model).run(None, dict(zip(names, inputs, strict=True)))
        devices = MIXED if number == 0 else ["--device=cpu"]
        assert_outputs(program(*inputs, flags=devices), expected, 1e-4, 1e-4)
    return json.loads(tercet("inspect", program.artifact, "--json"))


def get_weight_bytes(described):
    return [device["weight_bytes"]["cpu"] for device in described["devices"]]


def build_block(devices):
    return build(
        """block (float[N, 10, H, W] x) => (float[N, 10, H, W] y) {
          a = Conv<pads = [2, 2, 2, 2]>(x, w1, b1)
          n = InstanceNormalization(a, scale, shift)
          r = Relu(n)
          c = Conv<pads = [2, 2, 2, 2]>(r, w2)
          y = Add(c, x)
        }""",
        devices,
        w1=normal(10, 10, 5, 5) / 16,
        w2=normal(10, 10, 5, 5)[::-1] / 16,
        b1=normal(10),
        scale=normal(10) + 2,
        shift=-normal(10),
    )


IMAGES = [[normal(2, 10, 6, 5)], [normal(1, 10, 2, 3)]]


@pytest.mark.parametrize("policy", ["push", "pull"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_residual_block_sharded_by_channel(tmp_path, count, policy):
    model, devices = build_block(count), list(range(count))
    shard(model, "a", "w1", 0, devices)
    # The second is cut along its sum, whose terms are then reduced and scattered.
    shard(model, "c", "r", 1, devices)
    shard(model, "c", "w2", 1, devices)
    shard(model, "y", "y", 1, devices)
    described = check(tmp_path, model, IMAGES, f"--transfer={policy}", "--disable=weight-packing")
    side = "source" if policy == "push" else "target"
    assert all(each["executor"] == each[side] for each in described["transfers"])
    for share in get_weight_bytes(described):
        assert 10 // count * 2000 <= share <= -(-10 // count) * 2020


@pytest.mark.parametrize("axis", [0, 2, 3])
def test_a_convolution_sharded_by_batch_or_space(tmp_path, axis):
    model = build_block(3)
    shard(model, "a", "x", axis, [0, 1, 2])
    shard(model, "c", "c", axis, [2, 0, 1])
    assert len(check(tmp_path, model, IMAGES)["devices"]) == 3


def test_neighbours_exchange_only_halos(tmp_path):
    model = build(
        """twice (float[1, 2, 24, 8] x) => (float[1, 2, 24, 8] y) {
          a = Conv<pads = [2, 1, 2, 1], dilations = [2, 1]>(x, w)
          r = Relu(a)
          y = Conv<pads = [1, 1, 1, 1]>(r, w)
        }""",
        3,
        w=normal(2, 2, 3, 3),
    )
    for name in "a", "y":
        shard(model, name, name, 2, [0, 1, 2])
    transfers = check(tmp_path, model, [[normal(1, 2, 24, 8)]])["transfers"]
    row = 2 * 8 * 4
    halos = [(each["source"], each["target"]) for each in transfers if each["bytes"] == row]
    assert sorted(halos) == [(0, 1), (1, 0), (1, 2), (2, 1)]
    assert max(each["bytes"] for each in transfers) == 12 * row


def test_stages_run_on_their_devices(tmp_path):
    model = build(
        """stages (float[N, 4] x) => (float[N, 4] y) {
          a = MatMul(x, w)
          b = Relu(a)
          c = MatMul(b, v)
          y = Softmax(c)
        }""",
        3,
        w=normal(4, 8),
        v=normal(8, 4),
    )
    for name, stage in ("a", 1), ("b", 1), ("c", 2):
        configure(model, name).pipeline_stage = stage
    described = check(tmp_path, model, [[normal(3, 4)]], "--disable=weight-packing")
    assert get_weight_bytes(described) == [0, 128, 128]
    assert [len(device["kernels"]) for device in described["devices"]] == [0, 1, 2]
    assert [(each["source"], each["target"]) for each in described["transfers"]] == [(1, 2)]


PRODUCT = "product (float[M, 6] a, float[6, N] b) => (float[M, N] y) { y = MatMul(a, b) }"


def test_groups_make_a_grid(tmp_path):
    model = build(PRODUCT, 4)
    shard(model, "y", "a", 0, [[0, 1], [2, 3]])
    shard(model, "y", "b", -1, [[0, 2], [1, 3]])
    described = check(tmp_path, model, [[normal(5, 6), normal(6, 3)], [normal(1, 6), normal(6, 1)]])
    assert all(device["kernels"] for device in described["devices"])


@pytest.mark.parametrize("axis", [0, 1])
def test_an_embedding_table_is_divided(tmp_path, axis):
    table = normal(11, 6)
    table[3], table[10] = -0.0, np.inf
    model = build("lookup (int64[N] i) => (float[N, 6] y) { y = Gather(table, i) }", 3, table=table)
    shard(model, "y", "table", axis, [0, 1, 2])
    indices = np.int64([0, 10, -1, 3, 4, -11, 8])
    assert sum(get_weight_bytes(check(tmp_path, model, [[indices]]))) == table.nbytes
    program = compile_onnx(tmp_path, model)
    assert program(indices)[0].tobytes() == table[indices].tobytes()
    with pytest.raises(Refused, match="index 11 is out of range for a dimension of size 11"):
        program(np.int64([11]))


@pytest.mark.parametrize("axis", [0, 1])
def test_quantised_weights_are_cut_on_block_boundaries(tmp_path, axis):
    random = np.random.default_rng(0)
    elements = random.integers(-8, 8, (150, 7)).astype(onnx.helper.tensor_dtype_to_np_dtype(22))
    model = build(
        """layer (float[M, 150] x) => (float[M, 7] y) {
          w = DequantizeLinear<axis = 0, block_size = 32>(q, s)
          y = MatMul(x, w)
        }""",
        3,
        q=elements,
        s=normal(5, 7),
    )
    shard(model, "y", "w", axis, [0, 1, 2])
    calls = [[normal(2, 150)], [normal(9, 150)]]
    shares = get_weight_bytes(check(tmp_path, model, calls, "--disable=weight-packing"))
    blocks = [(64, 2), (64, 2), (22, 1)]
    assert shares == (
        [rows * 7 // 2 + scales * 28 for rows, scales in blocks]
        if axis == 0
        else [columns * (75 + 20) for columns in (3, 2, 2)]
    )


def test_a_slice_is_clamped_against_the_whole(tmp_path):
    model = build(
        """part (float[N] x, int64[1] start, int64[1] end) => (float[M] y, float s) {
          r = Neg(x)
          t = Slice(r, start, end)
          y = Abs(t)
          s = ReduceSum<keepdims = 0>(r)
        }""",
        3,
    )
    shard(model, "r", "x", 0, [0, 1, 2])
    shard(model, "y", "y", 0, [1, 2])
    shard(model, "s", "r", 0, [0, 1, 2])
    bounds = [(-100, 4), (5, 100), (100, 200), (-3, -1)]
    check(tmp_path, model, [[normal(8), np.int64([a]), np.int64([b])] for a, b in bounds])


def test_the_configuration_for_the_given_devices_is_chosen(tmp_path):
    model = build(PRODUCT, 2)
    shard(model, "y", "a", 0, [0, 1])
    model.configuration.add(name="three", num_devices=3)
    model.graph.node[0].device_configurations.add(configuration_id="three", pipeline_stage=2)
    for flags, count in ([], 2), (["--device=cpu,cpu,cpu"], 3):
        described = check(tmp_path, model, [[normal(5, 6), normal(6, 3)]], *flags)
        assert len(described["devices"]) == count


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ([("a", 1, [0, 1]), ("b", 0, [1, 0])], '"a" and "b" put shards that belong together'),
        ([("a", 1, [0, 1]), ("b", 0, [0, 1, 0])], '"a" and "b" cut the same dimension'),
        ([("a", 2, [0, 1])], "outside a rank of 2"),
        ([("a", 0, [0, 2])], "names device 2, but the configuration has 2"),
        ([("c", 0, [0, 1])], "names no input or output"),
    ],
)
def test_bad_shardings_are_named(tmp_path, specs, message):
    model = build(PRODUCT, 2)
    for spec in specs:
        shard(model, "y", *spec)
    with pytest.raises(Refused, match="MatMul.*" + message):
        compile_onnx(tmp_path, model)
