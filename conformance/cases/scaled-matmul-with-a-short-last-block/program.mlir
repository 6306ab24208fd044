#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0, d1 floordiv 32)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<?x33xf32>) -> tensor<?x4xf32> {
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x33xf32>
    %cst = arith.constant dense_resource<b_elements> : tensor<4x33xf4E2M1FN>
    %cst_0 = arith.constant dense_resource<b_scale> : tensor<4x2xf8E8M0FNU>
    %0 = tensor.empty(%dim) : tensor<?x33xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<?x33xf32>) outs(%0 : tensor<?x33xf32>) {
    ^bb0(%in: f32, %out: f32):
      %7 = arith.bitcast %in : f32 to f32
      linalg.yield %7 : f32
    } -> tensor<?x33xf32>
    %2 = tensor.empty() : tensor<4x33xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%cst, %cst_0 : tensor<4x33xf4E2M1FN>, tensor<4x2xf8E8M0FNU>) outs(%2 : tensor<4x33xf32>) {
    ^bb0(%in: f4E2M1FN, %in_2: f8E8M0FNU, %out: f32):
      %7 = arith.extf %in : f4E2M1FN to f32
      %8 = arith.extf %in_2 : f8E8M0FNU to f32
      %9 = arith.mulf %7, %8 : f32
      linalg.yield %9 : f32
    } -> tensor<4x33xf32>
    %4 = tensor.empty(%dim) : tensor<?x4xf32>
    %cst_1 = arith.constant 0.000000e+00 : f32
    %5 = linalg.fill ins(%cst_1 : f32) outs(%4 : tensor<?x4xf32>) -> tensor<?x4xf32>
    %6 = linalg.contract indexing_maps = [#map2, #map3, #map4] ins(%1, %3 : tensor<?x33xf32>, tensor<4x33xf32>) outs(%5 : tensor<?x4xf32>) -> tensor<?x4xf32>
    return %6 : tensor<?x4xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      b_elements: "0x40000000333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333",
      b_scale: "0x400000007F7FFFFF7F7FFFFF"
    }
  }
#-}
