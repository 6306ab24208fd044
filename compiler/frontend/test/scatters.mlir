// RUN: tercet-import %s | FileCheck %s

func.func @main(%x: tensor<2x?x4xf32>, %rows: tensor<2x3xi32>, %u: tensor<2x3x4xf32>,
                %points: tensor<5x2xindex>, %v: tensor<5x4xf32>,
                %starts: tensor<2x1xi64>) -> tensor<2x?x4xf32> {
  // CHECK: tercet.scatter {{.*}} batch_dims [0, 1] index_dims [1] update_dims [0, -1, 2] :
  %0 = tosa.scatter %x, %rows, %u
      : (tensor<2x?x4xf32>, tensor<2x3xi32>, tensor<2x3x4xf32>) -> tensor<2x?x4xf32>
  // CHECK: tercet.scatter {{.*}} batch_dims [0] index_dims [0, 1] update_dims [-1, 2] :
  %1 = tensor.scatter %v into %0[%points] scatter_dims([0, 1]) unique
      : (tensor<5x4xf32>, tensor<2x?x4xf32>, tensor<5x2xindex>) -> tensor<2x?x4xf32>
  //      CHECK: tercet.scatter {{.*}} update_dims [0, 1, 2] unique_indices drop_out_of_range :
  //      CHECK:   %[[NEW:.+]] = arith.maximumf
  // CHECK-NEXT:   tercet.yield %[[NEW]]
  %2 = tercet.scatter %u into %1[%starts] batch_dims [0] index_dims [1] update_dims [0, 1, 2]
      drop_out_of_range unique_indices : tensor<2x3x4xf32> into tensor<2x?x4xf32>[tensor<2x1xi64>] {
  ^bb0(%old: f32, %update: f32):
    %new = arith.maximumf %old, %update : f32
    tercet.yield %new : f32
  }
  return %2 : tensor<2x?x4xf32>
}
