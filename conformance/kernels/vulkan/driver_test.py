"""The device's limits, and what a user is told when it is not as it should be."""

import json
import os

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, name_inputs, normal, tercet
from conformance.harness.quantized import ALL, Factor, Matmul

NEGATE = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""

# Gives only the sum of each row.
SCATTER_INTO_ZEROS = """
func.func @main(%rows: i64, %at: tensor<?x1xi64>, %new: tensor<?x1024xf32>) -> tensor<?xf32> {
  %count = arith.index_cast %rows : i64 to index
  %zero = arith.constant 0.0 : f32
  %table = tensor.splat %zero[%count] : tensor<?x1024xf32>
  %0 = tercet.scatter %new into %table[%at] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<?x1024xf32> into tensor<?x1024xf32>[tensor<?x1xi64>]
  %start = tensor.splat %zero[%count] : tensor<?xf32>
  %sums = linalg.reduce { arith.addf } ins(%0 : tensor<?x1024xf32>) outs(%start : tensor<?xf32>)
      dimensions = [1]
  return %sums : tensor<?xf32>
}"""

FILL = """
func.func @main(%size: i64, %value: TYPE) -> tensor<?xTYPE> {
  %count = arith.index_cast %size : i64 to index
  %0 = tensor.splat %value[%count] : tensor<?xTYPE>
  return %0 : tensor<?xTYPE>
}"""


@pytest.fixture
def fail(monkeypatch):
    def choose(function, result=0):
        monkeypatch.setenv("REAL_LOADER", os.environ["TERCET_VULKAN_LOADER"])
        monkeypatch.setenv("TERCET_VULKAN_LOADER", os.environ["FAILING_LOADER"])
        monkeypatch.setenv("FAILING_FUNCTION", function)
        monkeypatch.setenv("FAILING_RESULT", str(result))

    return choose


@pytest.mark.parametrize(
    ("variable", "message"),
    [("TERCET_VULKAN_LOADER", "there is no Vulkan loader"), ("VK_DRIVER_FILES", "finds no driver")],
)
def test_something_is_not_installed(build, monkeypatch, tmp_path, variable, message):
    program = build(NEGATE)
    monkeypatch.setenv(variable, str(tmp_path / "nothing"))
    with pytest.raises(Refused, match=message):
        program(normal(4))
    assert message in tercet("devices")
    with pytest.raises(Refused, match=f"'local' needs a device.*{message}"):
        build(NEGATE, "--vulkan=local")


@pytest.mark.parametrize(
    ("function", "result", "message"),
    [
        ("vkEnumeratePhysicalDevices", -3, "there is no Vulkan device"),
        ("vkAllocateMemory", -2, "the GPU has no memory left"),
        ("vkCreateComputePipelines", -1, "the Vulkan driver has no memory left"),
        ("vkQueueSubmit", -4, "the Vulkan device was lost"),
        ("vkWaitSemaphores", -4, "the Vulkan device was lost"),
    ],
)
def test_the_device_fails(build, fail, function, result, message):
    fail(function, result)
    with pytest.raises(Refused, match=message):
        build(NEGATE)(normal(4))


def test_a_run_of_dispatches_is_one_submission(build, fail):
    steps = "\n".join(f"%{i + 1} = math.exp %{i} : tensor<?xf32>" for i in range(20))
    text = f"""func.func @main(%0: tensor<?xf32>) -> tensor<?xf32> {{
      {steps} return %20 : tensor<?xf32> }}"""
    program = build(text, "--disable=fusion")
    fail("nothing")
    # The other fetches the result.
    assert program.print_call(normal(9)).count("submission") == 2


def test_the_device_starts_while_the_host_still_records(build, fail):
    program = build("""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = arith.constant 0 : index
      %1 = arith.constant 1 : index
      %turns = arith.constant 301 : index
      %y = scf.for %i = %0 to %turns step %1 iter_args(%before = %x) -> tensor<?xf32> {
        %after = arith.negf %before : tensor<?xf32>
        scf.yield %after : tensor<?xf32>
      }
      return %y : tensor<?xf32>
    }""")
    fail("nothing")
    assert program.print_call(normal(9)).count("submission") == 3 + 1


def profile(program, *inputs):
    _, files = program.write(inputs)
    flags = ["--device=vulkan", "--calls=1", "--profile", "--json"]
    return tercet("bench", program.artifact, *name_inputs(files), *flags)


def test_a_device_gets_the_best_variant_that_it_can_run(build):
    matmul = Matmul(
        Factor("mk", "f16"),
        Factor("nk", "i4", "f32", {"n": 1, "k": 32}, False, ALL),
        {"m": 16, "n": 32, "k": 64},
    )
    program = build(matmul.write(), "--vulkan=all")
    variants = json.loads(tercet("inspect", program.artifact, "--json"))["targets"]
    assert ["cooperative matrices" in each["paths"] for each in variants] == [True] * 4 + [
        False
    ] * 3
    inputs, expected = matmul.draw_call()
    assert "cooperative matrices" in profile(program, *inputs)
    assert_outputs(program(*inputs), [expected], 0, 0)


def test_the_variant_with_the_device_s_own_conversions(build, fail, monkeypatch):
    """Lavapipe does not promise to keep subnormal f16, but does, so only validation objects."""
    text = """func.func @main(%x: tensor<?xf16>, %y: tensor<?xf16>)
        -> (tensor<?xf16>, tensor<?xf16>) {
      %0 = arith.mulf %x, %y : tensor<?xf16>
      %1 = arith.subf %0, %y : tensor<?xf16>
      return %0, %1 : tensor<?xf16>, tensor<?xf16>
    }"""
    program = build(text, "--vulkan=all")
    assert "shaderDenormPreserveFloat16" in program.features
    fail("nothing")
    monkeypatch.setenv("KEEPS_SUBNORMALS", "1")
    monkeypatch.delenv("TERCET_VULKAN_VALIDATE")
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    y = np.random.default_rng(0).permutation(x)
    with np.errstate(all="ignore"):
        assert_outputs(program(x, y), [x * y, x * y - y], 0, 0)
    assert "vulkan/subnormals" not in program.check(x[:9], y[:9])


def test_validation_notices_a_missing_barrier(build, fail):
    """The input is uploaded, and then copied for the update."""
    program = build("""func.func @main(%x: tensor<4xf32>, %y: tensor<1xf32>) -> tensor<4xf32> {
      %0 = tensor.insert_slice %y into %x[1] [1] [1] : tensor<1xf32> into tensor<4xf32>
      return %0 : tensor<4xf32>
    }""")
    fail("vkCmdPipelineBarrier")
    with pytest.raises(Refused, match=r"validation layer says.*READ_AFTER_WRITE"):
        program(normal(4), normal(1))


def test_a_missing_feature_is_named(build):
    program = build(NEGATE, "--vulkan=shaderDenormPreserveFloat32,storageBuffer8BitAccess")
    assert "storageBuffer8BitAccess" not in program.features
    with pytest.raises(
        Refused, match="needs 'shaderDenormPreserveFloat32', which the device lacks"
    ):
        program(normal(4))


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("shaderMagic", "no profile or feature 'shaderMagic'"),
        ("", "no profile or feature ''"),
        ("subgroupSize=0", "no profile or feature"),
        ("cooperativeMatrix=f16:16x16x16", "need subgroupSize"),
        ("local:9", "there is no device vulkan:9"),
    ],
)
def test_a_bad_profile(build, profile, message):
    with pytest.raises(Refused, match=message):
        build(NEGATE, "--vulkan", profile)


def test_a_scatter_into_512_mib(build):
    """That is past the range of a descriptor, and has more rows than a dispatch has groups."""
    rows, at = 2**17, np.array([[0], [2**15], [2**16 + 1], [-1]])
    expected = np.zeros(rows, np.float32)
    expected[at[:, 0]] = 1024
    outputs = build(SCATTER_INTO_ZEROS)(np.int64(rows), at, np.ones((4, 1024), np.float32))
    assert_outputs(outputs, [expected], 0, 0)


@pytest.mark.parametrize("count", [0, 1, 65536 * 256 + 3])
def test_sizes_from_nothing_to_several_staging_buffers(build, count):
    x = np.arange(count, dtype=np.float32)
    assert_outputs(build(NEGATE)(x), [-x], 0, 0)


def test_more_arguments_than_push_constants(build):
    names, tensor = [f"%x{i}" for i in range(14)], "tensor<?xi32>"
    sums = [f"%s{i} = arith.addi %s{i - 1}, {x} : {tensor}" for i, x in enumerate(names) if i]
    text = f"""func.func @main({", ".join(f"{x}: {tensor}" for x in names)}) -> {tensor} {{
      {" ".join(sums).replace("%s0,", "%x0,")} return %s13 : {tensor} }}"""
    inputs = np.arange(14 * 7, dtype=np.int32).reshape(14, 7) ** 2
    program = build(text)
    assert len(program.paths) == 1
    assert_outputs(program(*inputs), [inputs.sum(0, np.int32)])


def test_too_much_memory(build):
    with pytest.raises(Refused, match=r"too large.*at most \d+ bytes"):
        build(FILL.replace("TYPE", "f32"))(np.int64(2**40), np.float32(1))


def test_too_many_elements(build):
    program = build("""
      func.func @main(%size: i64) -> tensor<i64> {
        %count = arith.index_cast %size : i64 to index
        %range = tensor.empty(%count) : tensor<?xi8>
        %zero = arith.constant dense<0> : tensor<i64>
        %0 = linalg.generic {iterator_types = ["reduction"],
            indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>]}
            ins(%range : tensor<?xi8>) outs(%zero : tensor<i64>) {
        ^bb0(%unused: i8, %sum: i64):
          %i = linalg.index 0 : index
          %term = arith.index_cast %i : index to i64
          %next = arith.addi %sum, %term : i64
          linalg.yield %next : i64
        } -> tensor<i64>
        return %0 : tensor<i64>
      }""")
    assert program(np.int64(10**6)) == [10**6 * (10**6 - 1) // 2]
    with pytest.raises(Refused, match=r"fewer than 2\^31 elements|too large"):
        program(np.int64(2**40))


def test_the_pipeline_cache_is_kept_and_nothing_else_is_replaced(build, monkeypatch, tmp_path):
    program, cache = build(NEGATE), tmp_path / "cache"
    monkeypatch.setenv("TERCET_VULKAN_PIPELINE_CACHE", str(cache))
    for _ in range(2):
        assert_outputs(program(normal(4)), [-normal(4)])
        assert cache.stat().st_size >= 32
    cache.write_text("notes")
    with pytest.raises(Refused, match="another kind of file"):
        program(normal(4))
    assert cache.read_text() == "notes"
