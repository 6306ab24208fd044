func.func @main(%arg0: tensor<0x2x2x2xf32>, %arg1: tensor<0x2x2x2xf32>, %arg2: tensor<2x?xf32>, %arg3: tensor<0x2x2x?xf32>) -> tensor<0x2x2x?xf32> {
  %concat = tensor.concat dim(0) %arg0, %arg1 : (tensor<0x2x2x2xf32>, tensor<0x2x2x2xf32>) -> tensor<0x2x2x2xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3, d4) -> (d3, d4)>, affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d4)>], iterator_types = ["parallel", "parallel", "parallel", "reduction", "parallel"]} ins(%concat, %arg2 : tensor<0x2x2x2xf32>, tensor<2x?xf32>) outs(%arg3 : tensor<0x2x2x?xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %1 = arith.mulf %in, %in_0 : f32
    %2 = arith.addf %out, %1 : f32
    linalg.yield %2 : f32
  } -> tensor<0x2x2x?xf32>
  return %0 : tensor<0x2x2x?xf32>
}
