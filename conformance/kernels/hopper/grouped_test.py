"""Each row times the matrix that it chooses, on tensor cores."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

from conformance.harness.programs import assert_outputs, parse_onnx

MATRICES, WIDTH, DEPTH, BLOCK = 5, 136, 192, 32
EXPERTS = f"""g (float16[M, {DEPTH}] x, int64[M] choices) => (y) {{
  w = DequantizeLinear<axis = 2, block_size = {BLOCK}>(elements, scales)
  chosen = Gather(w, choices)
  y = Einsum<equation = "mk,mnk->mn">(x, chosen)
}}"""


@pytest.mark.parametrize("flags", [(), ("--disable=weight-packing",)])
def test_groups_of_any_sizes_in_any_order(build, flags):
    random = np.random.default_rng(0)
    elements = random.integers(-2, 3, (MATRICES, WIDTH, DEPTH))
    scales = 2.0 ** random.integers(-1, 1, (MATRICES, WIDTH, DEPTH // BLOCK))
    model = parse_onnx(EXPERTS)
    model.graph.initializer.extend(
        [
            numpy_helper.from_array(elements.astype(ml_dtypes.int4), "elements"),
            numpy_helper.from_array(scales.astype(np.float16), "scales"),
        ]
    )
    program = build(model, *flags)
    assert any("wgmma" in path and "grouped" in path for path in program.paths)
    weights = elements * scales.repeat(BLOCK, 2)
    for choices in (
        np.repeat(range(MATRICES), [3, 0, 150, 17, 64]),
        random.integers(0, MATRICES, 30),
        np.array([4, 1]),
        np.array([], np.int64),
    ):
        x = random.integers(-1, 2, (len(choices), DEPTH)).astype(np.float16)
        expected = np.einsum("mk,mnk->mn", x, weights[choices]).astype(np.float16)
        assert_outputs(program(x, choices), [expected], 0, 0)
        assert ("segments" in program.list_kernels()) >= (len(choices) > 2 * MATRICES)
