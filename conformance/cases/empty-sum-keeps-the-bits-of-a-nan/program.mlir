func.func @main(%arg0: tensor<7x?xf8E4M3FNUZ>, %arg1: tensor<7x?x?xi4>, %arg2: tensor<f32>, %arg3: tensor<7x?xf32>) -> tensor<7x?xf32> {
  %c1 = arith.constant 1 : index
  %dim = tensor.dim %arg0, %c1 : tensor<7x?xf8E4M3FNUZ>
  %0 = tensor.empty(%dim) : tensor<7x?xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<7x?xf8E4M3FNUZ>) outs(%0 : tensor<7x?xf32>) {
  ^bb0(%in: f8E4M3FNUZ, %out: f32):
    %5 = arith.extf %in : f8E4M3FNUZ to f32
    linalg.yield %5 : f32
  } -> tensor<7x?xf32>
  %c1_0 = arith.constant 1 : index
  %dim_1 = tensor.dim %arg0, %c1_0 : tensor<7x?xf8E4M3FNUZ>
  %c2 = arith.constant 2 : index
  %dim_2 = tensor.dim %arg1, %c2 : tensor<7x?x?xi4>
  %2 = tensor.empty(%dim_1, %dim_2) : tensor<7x?x?xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> ()>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg1, %arg2 : tensor<7x?x?xi4>, tensor<f32>) outs(%2 : tensor<7x?x?xf32>) {
  ^bb0(%in: i4, %in_3: f32, %out: f32):
    %5 = arith.uitofp %in : i4 to f32
    %6 = arith.mulf %5, %in_3 : f32
    linalg.yield %6 : f32
  } -> tensor<7x?x?xf32>
  %4 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d2)>], iterator_types = ["parallel", "reduction", "parallel"]} ins(%1, %3 : tensor<7x?xf32>, tensor<7x?x?xf32>) outs(%arg3 : tensor<7x?xf32>) {
  ^bb0(%in: f32, %in_3: f32, %out: f32):
    %5 = arith.mulf %in, %in_3 : f32
    %6 = arith.addf %out, %5 : f32
    linalg.yield %6 : f32
  } -> tensor<7x?xf32>
  return %4 : tensor<7x?xf32>
}
