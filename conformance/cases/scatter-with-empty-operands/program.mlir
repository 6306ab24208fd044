func.func @main(%arg0: tensor<?x2xf32>, %arg1: tensor<?x1xi64>, %arg2: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %0 = tercet.scatter %arg2 into %arg0[%arg1] batch_dims [0] index_dims [0] update_dims [-1, 1] : tensor<?x2xf32> into tensor<?x2xf32>[tensor<?x1xi64>]
  return %0 : tensor<?x2xf32>
}
