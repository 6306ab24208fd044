func.func @main(%arg0: tensor<2x2x6xf32>, %arg1: tensor<8x1xi64>, %arg2: tensor<2x2x8x2xf32>) -> tensor<6x2x2xf32> {
  %0 = tensor.empty() : tensor<6x2x2xf32>
  %transposed = linalg.transpose ins(%arg0 : tensor<2x2x6xf32>) outs(%0 : tensor<6x2x2xf32>) permutation = [2, 1, 0] 
  %1 = tercet.scatter %arg2 into %transposed[%arg1] batch_dims [2] index_dims [0] update_dims [0, 1, -1, 2] : tensor<2x2x8x2xf32> into tensor<6x2x2xf32>[tensor<8x1xi64>]
  return %1 : tensor<6x2x2xf32>
}
