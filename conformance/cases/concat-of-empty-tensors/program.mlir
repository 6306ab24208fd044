func.func @main(%arg0: tensor<2x2x2xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<2x2x0xf32>) -> tensor<4x2x0xf32> {
  %0 = tensor.empty() : tensor<2x2x2xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %arg1 : tensor<2x2x2xf32>, tensor<2x2x2xf32>) outs(%0 : tensor<2x2x2xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %2 = arith.addf %in, %in_0 : f32
    linalg.yield %2 : f32
  } -> tensor<2x2x2xf32>
  %extracted_slice = tensor.extract_slice %1[0, 0, 0] [2, 2, 0] [1, 1, 1] : tensor<2x2x2xf32> to tensor<2x2x0xf32>
  %concat = tensor.concat dim(0) %extracted_slice, %arg2 : (tensor<2x2x0xf32>, tensor<2x2x0xf32>) -> tensor<4x2x0xf32>
  return %concat : tensor<4x2x0xf32>
}
