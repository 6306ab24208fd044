// RUN: tercet-opt --tercet-widen-scatter-windows %s | FileCheck %s

// CHECK-LABEL: @rows
//       CHECK:   %[[ROWS:.+]] = tensor.expand_shape %arg1 {{.*}} into tensor<5x1xi64>
//       CHECK:   tercet.scatter %arg2 into %arg0[%[[ROWS]]] batch_dims [0] index_dims [0] update_dims [-1, 1]
//       CHECK:   tercet.scatter {{.*}} batch_dims [0, 1] index_dims [1] update_dims [0, -1]
func.func @rows(%x: tensor<?x8xf32>, %rows: tensor<5xi64>, %u: tensor<5x8xf32>) -> tensor<?x8xf32> {
  %empty = tensor.empty() : tensor<5x8xi64>
  %all = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
                         iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<5xi64>) outs(%empty : tensor<5x8xi64>) {
  ^bb0(%row: i64, %unused: i64):
    linalg.yield %row : i64
  } -> tensor<5x8xi64>
  %i = tensor.expand_shape %all [[0], [1, 2]] output_shape [5, 8, 1]
      : tensor<5x8xi64> into tensor<5x8x1xi64>
  %0 = tercet.scatter %u into %x[%i] batch_dims [0, 1] index_dims [0] update_dims [-1, 1]
      : tensor<5x8xf32> into tensor<?x8xf32>[tensor<5x8x1xi64>]
  // Here the repeated indices are duplicates, not a window.
  %1 = tercet.scatter %u into %0[%i] batch_dims [0, 1] index_dims [1] update_dims [0, -1]
      : tensor<5x8xf32> into tensor<?x8xf32>[tensor<5x8x1xi64>]
  return %1 : tensor<?x8xf32>
}
