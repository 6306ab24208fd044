"""All devices exchange their parts in one step, whatever moves the bytes."""

import json
import os
import subprocess

import numpy as np
import pytest

from conformance.harness.programs import compile_mlir, name_inputs, normal, tercet
from conformance.harness.tensor_files import write_tensor

# `y = x @ w` is sharded by FIRST, and `y[row, i] * z[row, i, j]` by SECOND.
PROGRAM = """func.func @main(%x: tensor<12x12xf32>, %w: tensor<12x12xf32>, %z: tensor<12x12x?xf32>)
    -> tensor<12x12x?xf32> {
  %zeros = arith.constant dense<-0.0> : tensor<12x12xf32>
  %y = linalg.matmul {tercet.shard = FIRST} ins(%x, %w : tensor<12x12xf32>, tensor<12x12xf32>)
      outs(%zeros : tensor<12x12xf32>) -> tensor<12x12xf32>
  %r = linalg.generic {tercet.shard = SECOND,
      indexing_maps = [affine_map<(a, b, c) -> (a, b)>, affine_map<(a, b, c) -> (a, b, c)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%y : tensor<12x12xf32>) outs(%z : tensor<12x12x?xf32>) {
  ^bb0(%p: f32, %q: f32):
    %product = arith.mulf %p, %q : f32
    linalg.yield %product : f32
  } -> tensor<12x12x?xf32>
  return %r : tensor<12x12x?xf32>
}"""
# The loop that each op is sharded along.
LOOPS = {"all-gather": (1, 2), "all-reduce": (2, 2), "all-to-all": (0, 1), "reduce-scatter": (2, 1)}
INPUTS = normal(12, 12), normal(12, 12).T.copy(), normal(12, 12, 7)


def compile_pair(folder, kind, count, *flags):
    first, second = (str([1] * loop + [count]) for loop in LOOPS[kind])
    folder.mkdir(exist_ok=True)
    return compile_mlir(folder, PROGRAM.replace("FIRST", first).replace("SECOND", second), *flags)


def list_collectives(program):
    transfers = json.loads(tercet("inspect", program.artifact, "--json"))["transfers"]
    return [each["collective"] for each in transfers if each["collective"]]


def list_gpus(count):
    return "--device=" + ",".join(f"hopper-sim:{i}" for i in range(count))


@pytest.mark.parametrize(("count", "policy"), [(2, "push"), (3, "pull")])
@pytest.mark.parametrize("kind", LOOPS)
def test_each_kind_gives_the_bits_of_its_expansion(tmp_path, kind, count, policy):
    program = compile_pair(tmp_path, kind, count, f"--transfer={policy}")
    expanded = compile_pair(tmp_path / "expanded", kind, count, "--disable=collectives")
    assert list_collectives(program) == [kind] * count * (count - 1)
    assert not list_collectives(expanded)
    x, w, z = INPUTS
    np.testing.assert_allclose(program(*INPUTS)[0], (x @ w)[..., None] * z, atol=1e-4)
    for devices in "--device=cpu", "--device=vulkan,cpu,hopper-sim", list_gpus(count):
        np.testing.assert_array_equal(
            *(each.run(*INPUTS, flags=[devices]) for each in (program, expanded))
        )


def test_many_devices_scatter_the_terms_and_gather_the_sums(tmp_path):
    program = compile_pair(tmp_path, "all-reduce", 6)
    assert list_collectives(program) == ["reduce-scatter"] * 30 + ["all-gather"] * 30
    expanded = compile_pair(tmp_path / "expanded", "all-reduce", 6, "--disable=collectives")
    np.testing.assert_array_equal(program.run(*INPUTS), expanded.run(*INPUTS))


def test_unequal_parts_are_expanded(tmp_path):
    program = compile_pair(tmp_path, "all-to-all", 5)
    assert not list_collectives(program)
    x, w, z = INPUTS
    np.testing.assert_allclose(program(*INPUTS)[0], (x @ w)[..., None] * z, atol=1e-4)


def test_distinct_gpus_do_not_wait_for_the_host(tmp_path):
    program = compile_pair(tmp_path, "all-reduce", 3)
    inputs = name_inputs([write_tensor(tmp_path / str(i), x) for i, x in enumerate(INPUTS)])

    def list_calls(devices, **more):
        command = (
            os.environ["TERCET"],
            "run",
            program.artifact,
            devices,
            *inputs,
            f"--output-dir={tmp_path}/out",
        )
        environment = os.environ | {"TERCET_LOG_DRIVER_CALLS": "1"} | more
        log = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        ).stderr
        calls = log.replace("driver: ", "").split()
        launches = [i for i, name in enumerate(calls) if name == "cuLaunchKernelEx"]
        return calls[launches[0] : launches[-1]]

    calls = list_calls(list_gpus(3))
    assert "ncclGroupEnd" in calls and not [name for name in calls if "Synchronize" in name]
    for others in list_calls(list_gpus(3), TERCET_NCCL=""), list_calls("--device=hopper-sim"):
        assert "ncclGroupEnd" not in others and "cuMemcpyPeerAsync" in others
