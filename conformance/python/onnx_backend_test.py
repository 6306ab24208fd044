"""ONNX's backend interface, by itself and under ONNX's own test runner."""

import warnings
from unittest import mock

import numpy as np
import onnx.backend.test
import pytest
from onnx.helper import make_node

import tercet
from conformance.harness.programs import normal, parse_onnx
from tercet import onnx_backend

SUBTRACT = parse_onnx("g (float[N] a, float[N] b) => (float[N] y) { y = Sub(a, b) }")


@pytest.mark.parametrize("device", ["CPU", "vulkan", "hopper-sim:1"])
def test_prepared_model_takes_lists_and_mappings(device):
    assert onnx_backend.supports_device(device)
    prepared = onnx_backend.prepare(SUBTRACT, device)
    a, b = normal(5), normal(6)[1:]
    np.testing.assert_array_equal(prepared.run([a, b])[0], a - b)
    np.testing.assert_array_equal(prepared.run({"b": a, "a": b})["y"], b - a)


def test_single_node_with_an_absent_input():
    (y,) = onnx_backend.run_node(make_node("Clip", ["x", "", "top"], ["y"]), [[1, 9], 4])
    assert y.tolist() == [1, 4]


def test_what_is_not_supported():
    counts = parse_onnx("g (float[2, 2] x) => (float y) { y = TfIdfVectorizer(x) }")
    assert onnx_backend.is_compatible(SUBTRACT) and not onnx_backend.is_compatible(counts)
    assert not onnx_backend.supports_device("CPU:9")
    with pytest.raises(tercet.Error, match="TfIdfVectorizer"):
        onnx_backend.run_model(counts, [normal(2, 2)])


def test_runner_of_onnx():
    listing = mock.patch.object(tercet, "devices", wraps=tercet.devices)
    with warnings.catch_warnings(action="ignore"), listing as devices:
        runner = onnx.backend.test.BackendTest(onnx_backend)
    assert devices.call_count <= 1
    cases = runner.test_cases["OnnxBackendNodeModelTest"]
    for name in "add_bcast", "top_k", "cast_FLOAT_to_INT4", "loop11", "reduce_sum_empty_set":
        result = cases(f"test_{name}_cpu").run()
        assert result.wasSuccessful() and result.testsRun == 1 and not result.skipped, result.errors
