func.func @main(%arg0: tensor<2x?x?xf32>, %arg1: tensor<2x1xi64>, %arg2: tensor<2x?x?x0xf32>) -> tensor<2x?x?xf32> {
  %0 = tercet.scatter %arg2 into %arg0[%arg1] batch_dims [0] index_dims [0] update_dims [-1, 0, 1, 2] {tercet.device = [1, 0], tercet.shard = [1, 1, 2]} : tensor<2x?x?x0xf32> into tensor<2x?x?xf32>[tensor<2x1xi64>]
  return %0 : tensor<2x?x?xf32>
}
