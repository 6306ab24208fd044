"""Calls on a GPU that repeat, and so are recorded and replayed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import numpy_helper

import tercet
from conformance.harness.programs import normal, parse_onnx

LOOKUP = """g (float[N, 8] table, int64[M] at) => (float[M, 8] rows, float[M] sums) {
  found = Gather(table, at)
  rows = Neg(found)
  axes = Constant<value = int64[1] {1}>()
  sums = ReduceSum<keepdims = 0>(found, axes)
}"""
# No check of this can fail on the device.
PRODUCT = """g (float16[N, 64] x, float16[64, 64] w) => (float16[N, 64] y, float16[N, 64] same) {
  first = MatMul(x, w)
  y = MatMul(first, w)
  same = Identity(x)
}"""
UPDATE = """g (float[N, 4] cache, int64[M, 1] at, float[M, 4] rows) => (float[N, 4] updated) {
  updated = ScatterND<reduction = "add">(cache, at, rows)
}"""
COUNT = """g (int64 turns, float[N] start) => (float[N] y) {
  y = Loop(turns, , start) <body = turn (int64 i, bool on, float[N] x) => (bool more, float[N] z) {
    one = Constant<value = float {1}>()
    z = Add(x, one)
    more = Identity(on)
  }>
}"""


@pytest.fixture(params=["vulkan", "hopper-sim"])
def build(request):
    flags = ["--hopper=ptx", "--vulkan=local"]
    return lambda text, **options: tercet.compile(
        parse_onnx(text), device=request.param, flags=flags, **options
    )


def draw_whole(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).integers(-1, 2, shape).astype(dtype)


def check_lookup(results, table, at):
    np.testing.assert_array_equal(results[0], -table[at])
    np.testing.assert_array_equal(results[1], table[at].sum(1))


def test_sizes_grow_and_shrink_while_all_results_are_kept(build):
    model, calls = build(LOOKUP), []
    for seed, count in enumerate([3] * 4 + [*range(12), 600, 601, 9000, 9001, 9001, 5, 0, 5]):
        table = draw_whole(50 + seed, 8, seed=seed)
        at = np.random.default_rng(seed).integers(0, 50, count)
        calls.append((model(table, at), table, at))
    for call in calls:
        check_lookup(*call)


def test_a_replayed_check_names_its_node_and_the_next_call_works(build):
    model, table = build(LOOKUP), draw_whole(50, 8)
    for turn in range(12):
        at = np.array([1, 70 + turn if turn % 4 == 3 else turn])
        if turn % 4 != 3:
            check_lookup(model(table, at), table, at)
            continue
        with pytest.raises(tercet.Error, match=rf"Gather.*{70 + turn}"):
            model(table, at)


def test_inputs_may_change_as_soon_as_a_call_returns(build):
    model, w = build(PRODUCT), draw_whole(64, 64, dtype=np.float16)
    calls = []
    for seed, rows in enumerate([20] * 6 + [21, 22, 70, 20]):
        x = draw_whole(rows, 64, seed=seed, dtype=np.float16)
        calls.append((model(given := x.copy(), w), x))
        given[:] = np.nan
    for (y, same), x in calls:
        np.testing.assert_array_equal(y, x.astype(float) @ w @ w)
        np.testing.assert_array_equal(same, x)


def test_more_kinds_of_call_than_are_kept(build):
    model, start = build(COUNT), np.zeros(5, np.float32)
    for turns in [*range(40), *range(40), 39, 39, 1, 1, 1]:
        np.testing.assert_array_equal(model(np.int64(turns), start)[0], start + turns)


def test_a_call_of_several_batches(build):
    model = build(COUNT)
    for turn in range(4):
        start = np.full(3, turn, np.float32)
        np.testing.assert_array_equal(model(np.int64(4200), start)[0], start + 4200)


def test_inputs_too_large_for_staging(build):
    model, at = build(LOOKUP), np.array([0, -1, 20000])
    for seed, rows in enumerate([30000, 30000, 40000, 40000, 40000, 30000]):
        table = draw_whole(rows, 8, seed=seed)
        check_lookup(model(table, at), table, at)


def test_a_small_result_is_read_anew_once_it_is_updated_in_place(build):
    update, expected = build(UPDATE, donate={"cache": "updated"}), np.zeros((6, 4), np.float32)
    cache = expected.copy()
    for turn in range(8):
        # Donated twice over, so the first call copies it, and its result is new.
        rows = cache if turn == 2 else normal(6, 4)
        added, at = np.array(rows), np.roll(np.arange(6), turn)[:, None]
        (cache,) = update(cache, at, rows)
        expected[at[:, 0]] += added
        np.testing.assert_array_equal(cache, expected)


def test_threads_replay_at_once(build):
    model = build(LOOKUP)

    def work(seed):
        for turn in range(12):
            table, at = draw_whole(50, 8, seed=seed), np.arange(turn + 1) + seed
            check_lookup(model(table, at), table, at)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


DECODE = """g (float[T, 64] x, float[C, 48] cache, int64[T, 1] at) => (y, updated)
    <float[64] gains = {ONES}> {
  normed = LayerNormalization(x, gains)
  gate = MatMul(normed, first)
  up = MatMul(normed, second)
  y = Mul(gate, up)
  keys = MatMul(normed, third)
  shares = Softmax(keys)
  updated = ScatterND(cache, at, shares)
}""".replace("ONES", ", ".join(["1"] * 64))


@pytest.mark.parametrize("device", ["vulkan", "hopper-sim"])
def test_a_failure_in_the_tail_of_a_joint_launch_writes_nothing_and_spoils_no_later_call(device):
    model, (first, second, third) = parse_onnx(DECODE), normal(3, 64, 48) / 8
    for name, value in {"first": first, "second": second, "third": third}.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    flags = ["--hopper=ptx", "--vulkan=local"]
    step, on_cpu = (
        tercet.compile(model, device=each, donate={"cache": "updated"}, flags=flags)
        for each in (device, "cpu")
    )
    expected = np.zeros((6, 48), np.float32)
    cache = step.put("cache", expected)
    for turn, places in enumerate([[0], [6], [1], [2, 3], [-7], [5]]):
        x, at = normal(len(places), 64) + turn, np.array(places)[:, None]
        if abs(places[0]) >= 6:
            with pytest.raises(tercet.Error, match=f"ScatterND.*index {places[0]} is out of range"):
                step(x, cache, at)
        else:
            (y, cache), (wanted, written) = step(x, cache, at), on_cpu(x, expected.copy(), at)
            expected = written.numpy()
            np.testing.assert_allclose(y, wanted, atol=1e-5)
        np.testing.assert_allclose(cache, expected, atol=1e-6)
