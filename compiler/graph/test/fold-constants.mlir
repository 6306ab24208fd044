// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-fold-constants --cse %s | FileCheck %s

// CHECK-LABEL: @per_channel
//       CHECK:   %[[ROOTS:.+]] = arith.constant dense<{{\[\[}}2.000000e+00], [3.000000e+00]]>
//       CHECK:   return %[[ROOTS]]
func.func @per_channel() -> tensor<2x1xf32> {
  %variance = arith.constant dense_resource<variance> : tensor<2xf32>
  %empty = tensor.empty() : tensor<2xf32>
  %0 = linalg.sqrt ins(%variance : tensor<2xf32>) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  %1 = tensor.expand_shape %0 [[0, 1]] output_shape [2, 1] : tensor<2xf32> into tensor<2x1xf32>
  return %1 : tensor<2x1xf32>
}

// CHECK-LABEL: @transpose
//       CHECK:   arith.constant dense<{{\[\[\[}}1, 3, 5], [7, 9, 11]], {{\[\[}}2, 4, 6], [8, 10, 12]]]>
func.func @transpose() -> tensor<2x2x3xi8> {
  %w = arith.constant dense<[[[1, 2], [3, 4], [5, 6]], [[7, 8], [9, 10], [11, 12]]]> : tensor<2x3x2xi8>
  %empty = tensor.empty() : tensor<2x2x3xi8>
  %0 = linalg.transpose ins(%w : tensor<2x3x2xi8>) outs(%empty : tensor<2x2x3xi8>) permutation = [2, 0, 1]
  return %0 : tensor<2x2x3xi8>
}

// CHECK-LABEL: @slice
//       CHECK:   %[[PART:.+]] = arith.constant dense<[8, 10, 12]>
//       CHECK:   return %[[PART]]
func.func @slice() -> tensor<3xi8> {
  %w = arith.constant dense<[[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]]> : tensor<2x6xi8>
  %0 = tensor.extract_slice %w[1, 1] [1, 3] [1, 2] : tensor<2x6xi8> to tensor<3xi8>
  return %0 : tensor<3xi8>
}

// CHECK-LABEL: @broadcast
//       CHECK:   linalg.generic
func.func @broadcast() -> tensor<9x2xf32> {
  %row = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %empty = tensor.empty() : tensor<9x2xf32>
  %0 = linalg.broadcast ins(%row : tensor<2xf32>) outs(%empty : tensor<9x2xf32>) dimensions = [0]
  return %0 : tensor<9x2xf32>
}

{-# dialect_resources: {builtin: {variance: "0x040000000000804000001041"}} #-}
