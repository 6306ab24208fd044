func.func @main(%arg0: tensor<?x0x2xf32> {tercet.device = [1, 0], tercet.shard = [1, 1, 2]}, %arg1: tensor<2x1xi64> {tercet.device = [0, 1], tercet.shard = [1, 2]}) -> (tensor<?x2x2xf32> {tercet.device = [0, 1], tercet.shard = [1, 1, 2]}) {
  %c0 = arith.constant 0 : index
  %c0_0 = arith.constant 0 : index
  %dim = tensor.dim %arg0, %c0_0 : tensor<?x0x2xf32>
  %0 = tensor.empty(%dim) : tensor<?x2x2xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d1, 0)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg1 : tensor<2x1xi64>) outs(%0 : tensor<?x2x2xf32>) {
  ^bb0(%in: i64, %out: f32):
    %2 = linalg.index 0 : index
    %3 = linalg.index 2 : index
    %4 = arith.index_cast %in : i64 to index
    %5 = tercet.check_index %4, %c0 wrap
    %extracted = tensor.extract %arg0[%2, %5, %3] : tensor<?x0x2xf32>
    linalg.yield %extracted : f32
  } -> tensor<?x2x2xf32>
  return %1 : tensor<?x2x2xf32>
}
