#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<?x16xf32>) -> tensor<?x2xf32> {
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x16xf32>
    %cst = arith.constant dense_resource<b_elements> : tensor<2x16xi4>
    %0 = tensor.empty(%dim) : tensor<?x16xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<?x16xf32>) outs(%0 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %7 = arith.bitcast %in : f32 to f32
      linalg.yield %7 : f32
    } -> tensor<?x16xf32>
    %2 = tensor.empty() : tensor<2x16xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<2x16xi4>) outs(%2 : tensor<2x16xf32>) {
    ^bb0(%in: i4, %out: f32):
      %7 = arith.uitofp %in : i4 to f32
      linalg.yield %7 : f32
    } -> tensor<2x16xf32>
    %4 = tensor.empty(%dim) : tensor<?x2xf32>
    %cst_0 = arith.constant 0.000000e+00 : f32
    %5 = linalg.fill ins(%cst_0 : f32) outs(%4 : tensor<?x2xf32>) -> tensor<?x2xf32>
    %6 = linalg.contract indexing_maps = [#map1, #map2, #map3] ins(%1, %3 : tensor<?x16xf32>, tensor<2x16xf32>) outs(%5 : tensor<?x2xf32>) -> tensor<?x2xf32>
    return %6 : tensor<?x2xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      b_elements: "0x400000001032547698BADCFE1032547698BADCFE"
    }
  }
#-}
