// RUN: tercet-opt --tercet-lower-to-generics --tercet-fold-constants --cse %s | FileCheck %s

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

// CHECK-LABEL: @broadcast
//       CHECK:   linalg.generic
func.func @broadcast() -> tensor<9x2xf32> {
  %row = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %empty = tensor.empty() : tensor<9x2xf32>
  %0 = linalg.broadcast ins(%row : tensor<2xf32>) outs(%empty : tensor<9x2xf32>) dimensions = [0]
  return %0 : tensor<9x2xf32>
}

{-# dialect_resources: {builtin: {variance: "0x040000000000804000001041"}} #-}
