// RUN: tercet-opt --tercet-lower-to-generics --tercet-drop-unit-dims --cse %s | FileCheck %s

// CHECK-LABEL: @chain
//       CHECK:   %[[X:.+]] = tensor.collapse_shape %arg0
//       CHECK:   %[[FIRST:.+]] = linalg.generic {{.+}} ins(%[[X]] : tensor<?xf32>)
//       CHECK:   linalg.generic {{.+}} ins(%[[FIRST]] : tensor<?xf32>)
func.func @chain(%x: tensor<1x?xf32>, %n: index) -> tensor<?x1x1xf32> {
  %0 = linalg.exp ins(%x : tensor<1x?xf32>) outs(%x : tensor<1x?xf32>) -> tensor<1x?xf32>
  %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<1x?xf32> into tensor<?xf32>
  %2 = tensor.expand_shape %1 [[0, 1, 2]] output_shape [%n, 1, 1] : tensor<?xf32> into tensor<?x1x1xf32>
  %3 = linalg.exp ins(%2 : tensor<?x1x1xf32>) outs(%2 : tensor<?x1x1xf32>) -> tensor<?x1x1xf32>
  return %3 : tensor<?x1x1xf32>
}

// Without its window the op would claim that input and result are equally long.
// CHECK-LABEL: @longer_input
//       CHECK:   iterator_types = ["parallel", "reduction"]
func.func @longer_input(%x: tensor<?xf32>, %w: tensor<1xf32>, %out: tensor<?xf32>) -> tensor<?xf32> {
  %0 = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<1xf32>) outs(%out : tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @scatter
//       CHECK:   batch_dims [] index_dims [2] update_dims [1, 3]
//  CHECK-SAME:     tensor<4x8xf32> into tensor<1x4x?x8xf32>[tensor<1xi64>]
func.func @scatter(%u: tensor<1x4x1x8xf32>, %x: tensor<1x4x?x8xf32>, %at: tensor<1x1xi64>)
    -> tensor<1x4x?x8xf32> {
  %0 = tercet.scatter %u into %x[%at] batch_dims [0] index_dims [2] update_dims [0, 1, 2, 3]
      : tensor<1x4x1x8xf32> into tensor<1x4x?x8xf32>[tensor<1x1xi64>]
  return %0 : tensor<1x4x?x8xf32>
}
