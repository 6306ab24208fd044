func.func @main(%arg0: tensor<?xi32>, %arg1: tensor<?x1xi64>, %arg2: tensor<?xi32>) -> tensor<?xi32> {
  %0 = tercet.scatter %arg2 into %arg0[%arg1] batch_dims [0] index_dims [0] update_dims [-1] : tensor<?xi32> into tensor<?xi32>[tensor<?x1xi64>] {
  ^bb0(%arg3: i32, %arg4: i32):
    %1 = arith.muli %arg4, %arg3 : i32
    tercet.yield %1 : i32
  }
  return %0 : tensor<?xi32>
}
