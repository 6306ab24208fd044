"""Random operators. `Program` also holds every device to the same numbers."""

import math

import numpy as np
import pytest

from conformance.harness.programs import compile_onnx, parse_onnx

COUNT = 40_000
# The distance between a sample's distribution and its own is above this once in 10^5.
LIMIT = 2.5 / COUNT**0.5


def measure_distance(probabilities):
    return abs(np.sort(probabilities) - np.linspace(0, 1, len(probabilities))).max()


def test_the_generator_is_philox(tmp_path):
    """The first two words of Random123's known answer for a key and a counter of zeros."""
    model = parse_onnx("g () => (y) { y = RandomUniform<shape = [1], seed = 0.0, dtype = 11>() }")
    assert compile_onnx(tmp_path, model)()[0][0] == (0xE169C58D_6627E8D5 >> 11) / 2**53


def test_distributions(tmp_path):
    model = parse_onnx("""g (float[N] x) => (normal, uniform, other, half) {
      normal = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
      uniform = RandomUniformLike<low = -1.0, high = 3.0>(x)
      other = RandomUniformLike<low = -1.0, high = 3.0>(x)
      half = RandomUniformLike<dtype = 10, low = 1.0, high = 2.0, seed = 5.0>(x)
    }""")
    program, x = compile_onnx(tmp_path, model), np.zeros(COUNT, np.float32)
    normal, uniform, other, half = results = program(x)
    assert measure_distance([math.erfc((3 - y) / 8**0.5) / 2 for y in normal]) < LIMIT
    assert measure_distance((uniform + 1) / 4) < LIMIT
    assert abs(np.corrcoef([normal, uniform, other]) - np.eye(3)).max() < 2 * LIMIT
    assert (half.min(), half.max()) == (1, 2 - 2**-10)
    for flags in ["--threads=1"], ["--device=vulkan"], ["--device=hopper-sim"]:
        for first, again in zip(results, program.run(x[:999], flags=flags), strict=True):
            np.testing.assert_array_equal(again, first[:999])


def test_classes_come_as_often_as_they_are_likely(tmp_path):
    model = parse_onnx(f"""g (float[2, 4] x) => (y) {{
      y = Multinomial<sample_size = {COUNT}, seed = 1.0>(x)
    }}""")
    shares = np.array([[0.1, 0, 0.6, 0.3], [0.5, 0.5, 0, 0]])
    with np.errstate(divide="ignore"):
        (y,) = compile_onnx(tmp_path, model)(np.float32(np.log(shares) + 50), may_be_undecided=True)
    counts = np.array([np.bincount(row, minlength=4) for row in y])
    assert abs(counts / COUNT - shares).max() < LIMIT and not counts[shares == 0].any()


@pytest.mark.parametrize("chance", [0, 0.25, 1])
def test_bernoulli(tmp_path, chance):
    program = compile_onnx(tmp_path, parse_onnx("g (float[N] x) => (y) { y = Bernoulli(x) }"))
    assert abs(program(np.full(COUNT, chance, np.float32))[0].mean() - chance) <= LIMIT * (
        chance % 1 > 0
    )


def test_each_iteration_draws_other_numbers(tmp_path):
    model = parse_onnx("""g (int64 n) => (y) {
      y = Loop<body = each (int64 i, bool go) => (on, drawn) {
        on = Identity(go)
        drawn = RandomUniform<shape = [8], seed = 1.0>()
      }>(n, "")
    }""")
    (y,) = compile_onnx(tmp_path, model)(np.int64(5))
    assert len(np.unique(y)) == 40
