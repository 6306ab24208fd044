"""An index is checked even where the element that it picks makes no difference."""

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_mlir

TABLE, INDICES, ROWS = "tensor<1x3x2xf32>", "tensor<1x2xi32>", "tensor<1x2x2xf32>"
TABLES = {
    "constant": f"arith.constant dense<1.0> : {TABLE}",
    "splat": f"tensor.splat %one : {TABLE}",
    "empty": f"tensor.empty() : {TABLE}",
}
READS = {
    "extract": f"""%rows = tensor.generate {{
      ^bb0(%b: index, %row: index, %column: index):
        %given = tensor.extract %i[%b, %row] : {INDICES}
        %index = arith.index_cast %given : i32 to index
        %element = tensor.extract %table[%b, %index, %column] : {TABLE}
        tensor.yield %element : f32
    }} : {ROWS}""",
    "tosa.gather": f"%rows = tosa.gather %table, %i : ({TABLE}, {INDICES}) -> {ROWS}",
    "tensor.gather": f"""%at = tensor.expand_shape %i [[0], [1, 2]] output_shape [1, 2, 1]
        : {INDICES} into tensor<1x2x1xi32>
      %all = tensor.gather %table[%at] gather_dims([1])
        : ({TABLE}, tensor<1x2x1xi32>) -> tensor<1x2x1x2xf32>
      %rows = tensor.collapse_shape %all [[0], [1, 2], [3]] : tensor<1x2x1x2xf32> into {ROWS}""",
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("read", READS)
def test_a_table_of_equal_elements(tmp_path, table, read):
    text = f"""func.func @main(%i: {INDICES}) -> {ROWS} {{
      %one = arith.constant 1.0 : f32
      %table = {TABLES[table]}
      {READS[read]}
      return %rows : {ROWS}
    }}"""
    program = compile_mlir(tmp_path, text)
    if table != "empty":
        assert_outputs(program(np.int32([[0, 2]])), [np.ones((1, 2, 2), np.float32)])
    with pytest.raises(Refused, match="index 7 is out of range for a dimension of size 3"):
        program(np.int32([[0, 7]]))
