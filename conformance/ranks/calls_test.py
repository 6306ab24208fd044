"""Programs whose devices are in several processes."""

import json
import os

import numpy as np
import pytest

from conformance.harness.programs import name_inputs, normal
from conformance.harness.tensor_files import read_tensor, write_tensor
from conformance.ranks.jobs import compile_counter, finish, run_script, start


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    return compile_counter(tmp_path_factory.mktemp("counter"))


@pytest.mark.parametrize(
    "devices",
    ["cpu@0,cpu@1,vulkan@2", "hopper-sim@2,vulkan@1,cpu", "cpu@1,hopper-sim@1,cpu@0", "cpu@2"],
)
@pytest.mark.parametrize("size", [7, 100_000])
def test_the_command_runs_and_traces_all_ranks(counter, tmp_path, devices, size):
    values = normal(size), np.array([3, 0]), np.array(2)
    inputs = name_inputs([write_tensor(tmp_path / str(i), x) for i, x in enumerate(values)])
    command = os.environ["TERCET"], "run", counter, f"--device={devices}", *inputs
    files = f"--output-dir={tmp_path}/out", f"--trace={tmp_path}/trace"
    assert finish(start("-n", "3", *command, *files)) == (0, "")
    np.testing.assert_array_equal(read_tensor(tmp_path / "out/0.npy"), values[0] * 16)
    np.testing.assert_array_equal(read_tensor(tmp_path / "out/1.npy"), values[0][[3, 0]] * 16)
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    assert {each["tid"] for each in events if "layer" in each["args"]} == {1, 3, 5}
    assert any("on rank" in each["args"].get("name", "") for each in events)


def test_state_stays_on_its_rank(counter):
    script = """
        model = tercet.load(sys.argv[1], "cpu@0,cpu@1,cpu@2")
        state = model.put("state", np.ones(5000, np.float32))
        for turns in 1, 0, 2:
            (state, picked), traffic = model.measure(state, np.zeros(0, np.int64), turns)
            print(traffic.copied_bytes, traffic.transferred_bytes // 20000, picked.shape)
        print(set(state.numpy().tolist()))
        del model
        print(state.numpy().sum())
    """
    assert run_script(3, script, counter) == "0 5 (0,)\n0 1 (0,)\n0 9 (0,)\n{64.0}\n320000.0\n"


def test_threads_and_models_take_turns(counter):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        models = [tercet.load(sys.argv[1], each) for each in ("cpu@1,cpu@0,cpu@1", "cpu,cpu@1,cpu")]
        def work(number):
            state = np.full(2000 + number, number, np.float32)
            for model in models:
                state, picked = model(state, [1], 1)
            return picked.numpy().item()
        print(list(ThreadPoolExecutor(4).map(work, range(40))) == [16 * i for i in range(40)])
    """
    assert run_script(2, script, counter) == "True\n"
