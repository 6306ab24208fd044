func.func @main(%arg0: tensor<?x?xf32>, %arg1: tensor<?x1xi64>, %arg2: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = tercet.scatter %arg2 into %arg0[%arg1] batch_dims [0] index_dims [0] update_dims [-1, 1] : tensor<?x?xf32> into tensor<?x?xf32>[tensor<?x1xi64>] {
  ^bb0(%arg3: f32, %arg4: f32):
    %1 = arith.divf %arg3, %arg4 : f32
    tercet.yield %1 : f32
  }
  return %0 : tensor<?x?xf32>
}
