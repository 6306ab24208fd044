func.func @main(%arg0: tensor<2x2x8xf32>, %arg1: tensor<2x1x8xf32>, %arg2: tensor<2x2x0xf32>, %arg3: tensor<2x8x0xf32>) -> tensor<2x2x8xf32> {
  %extracted_slice = tensor.extract_slice %arg1[0, 0, 0] [2, 0, 8] [1, 1, 1] : tensor<2x1x8xf32> to tensor<2x0x8xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %extracted_slice : tensor<2x2x8xf32>, tensor<2x0x8xf32>) outs(%arg2 : tensor<2x2x0xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %9 = arith.mulf %in, %in_1 : f32
    %10 = arith.addf %out, %9 : f32
    linalg.yield %10 : f32
  } -> tensor<2x2x0xf32>
  %cst = arith.constant 1.000000e+00 : f32
  %1 = tensor.empty() : tensor<2x2xf32>
  %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%0 : tensor<2x2x0xf32>) outs(%2 : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %9 = arith.addf %in, %out : f32
    linalg.yield %9 : f32
  } -> tensor<2x2xf32>
  %4 = tensor.empty() : tensor<2x2x0xf32>
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%0, %3 : tensor<2x2x0xf32>, tensor<2x2xf32>) outs(%4 : tensor<2x2x0xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %9 = arith.addf %in, %in_1 : f32
    linalg.yield %9 : f32
  } -> tensor<2x2x0xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %6 = tensor.empty() : tensor<2x2x8xf32>
  %7 = linalg.fill ins(%cst_0 : f32) outs(%6 : tensor<2x2x8xf32>) -> tensor<2x2x8xf32>
  %8 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%5, %arg3 : tensor<2x2x0xf32>, tensor<2x8x0xf32>) outs(%7 : tensor<2x2x8xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %9 = arith.mulf %in, %in_1 : f32
    %10 = arith.addf %out, %9 : f32
    linalg.yield %10 : f32
  } -> tensor<2x2x8xf32>
  return %8 : tensor<2x2x8xf32>
}
