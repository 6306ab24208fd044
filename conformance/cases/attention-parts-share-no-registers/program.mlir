func.func @main(%arg0: tensor<2x2x32xf32>, %arg1: tensor<2x2x32xf32>, %arg2: tensor<2x32x2xf32>) -> tensor<2x2x32xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x2x2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %2 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<2x2x32xf32>, tensor<2x2x32xf32>) outs(%1 : tensor<2x2x2xf32>) {
  ^bb0(%in: f32, %in_2: f32, %out: f32):
    %11 = arith.mulf %in, %in_2 : f32
    %12 = arith.addf %out, %11 : f32
    linalg.yield %12 : f32
  } -> tensor<2x2x2xf32>
  %cst_0 = arith.constant 1.000000e+00 : f32
  %3 = tensor.empty() : tensor<2x2xf32>
  %4 = linalg.fill ins(%cst_0 : f32) outs(%3 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<2x2x2xf32>) outs(%4 : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %11 = arith.addf %in, %out : f32
    linalg.yield %11 : f32
  } -> tensor<2x2xf32>
  %6 = tensor.empty() : tensor<2x2x2xf32>
  %7 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %5 : tensor<2x2x2xf32>, tensor<2x2xf32>) outs(%6 : tensor<2x2x2xf32>) {
  ^bb0(%in: f32, %in_2: f32, %out: f32):
    %11 = arith.addf %in, %in_2 : f32
    linalg.yield %11 : f32
  } -> tensor<2x2x2xf32>
  %cst_1 = arith.constant 0.000000e+00 : f32
  %8 = tensor.empty() : tensor<2x2x32xf32>
  %9 = linalg.fill ins(%cst_1 : f32) outs(%8 : tensor<2x2x32xf32>) -> tensor<2x2x32xf32>
  %10 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%7, %arg2 : tensor<2x2x2xf32>, tensor<2x32x2xf32>) outs(%9 : tensor<2x2x32xf32>) {
  ^bb0(%in: f32, %in_2: f32, %out: f32):
    %11 = arith.mulf %in, %in_2 : f32
    %12 = arith.addf %out, %11 : f32
    linalg.yield %12 : f32
  } -> tensor<2x2x32xf32>
  return %10 : tensor<2x2x32xf32>
}
