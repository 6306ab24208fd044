func.func @main(%arg0: tensor<?xf32>, %arg1: tensor<?x1xi32>, %arg2: tensor<?xf32>) -> tensor<?xf32> {
  %0 = tercet.scatter %arg2 into %arg0[%arg1] batch_dims [0] index_dims [0] update_dims [-1] : tensor<?xf32> into tensor<?xf32>[tensor<?x1xi32>] {
  ^bb0(%arg3: f32, %arg4: f32):
    %1 = arith.addf %arg4, %arg3 : f32
    tercet.yield %1 : f32
  }
  return %0 : tensor<?xf32>
}
