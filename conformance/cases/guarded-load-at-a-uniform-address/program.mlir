func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2xf32>, %arg2: tensor<2x1xi64>) -> (tensor<2xf32>, tensor<2x2xf32>) {
  %0 = tensor.empty() : tensor<2x2xf32>
  %transposed = linalg.transpose ins(%arg0 : tensor<2x2xf32>) outs(%0 : tensor<2x2xf32>) permutation = [1, 0] 
  %c2 = arith.constant 2 : index
  %1 = tensor.empty() : tensor<2xf32>
  %2 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0, 0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} ins(%arg2 : tensor<2x1xi64>) outs(%1 : tensor<2xf32>) attrs =  {tercet.device = [0, 1], tercet.shard = [1, 2]} {
  ^bb0(%in: i64, %out: f32):
    %3 = arith.index_cast %in : i64 to index
    %4 = tercet.check_index %3, %c2 wrap
    %extracted = tensor.extract %arg1[%4] : tensor<2xf32>
    linalg.yield %extracted : f32
  } -> tensor<2xf32>
  return %2, %transposed : tensor<2xf32>, tensor<2x2xf32>
}
