func.func @main(%arg0: tensor<?xi32>, %arg1: tensor<?x1xi64>, %arg2: tensor<?x?xi32>) -> tensor<?xi32> {
  %0 = tercet.scatter %arg2 into %arg0[%arg1] batch_dims [0] index_dims [0] update_dims [-1, 0] drop_out_of_range : tensor<?x?xi32> into tensor<?xi32>[tensor<?x1xi64>]
  return %0 : tensor<?xi32>
}
