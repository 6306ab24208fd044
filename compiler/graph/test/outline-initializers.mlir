// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-outline-initializers --tercet-simplify %s | FileCheck %s

// Both layers merge a weight in the same way. The broadcast would only grow.
// CHECK-LABEL: @main
//       CHECK:   %[[FIRST:.+]] = call @initializer0(
//       CHECK:   linalg.generic {{.+}} ins(%arg0, %[[FIRST]] :
//       CHECK:   %[[SECOND:.+]] = call @initializer0(
//       CHECK:   %[[BIAS:.+]] = linalg.generic
//       CHECK:   linalg.generic {{.+}} ins(%{{.+}}, %[[SECOND]] : {{.+}} outs(%[[BIAS]] :
//       CHECK: func.func private @initializer0(%{{.+}}: tensor<2x1xf32>, %{{.+}}: tensor<1x2xf32>, %{{.+}}: tensor<2x2xf32>)
//   CHECK-NOT: func.func
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %a = arith.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %b = arith.constant dense<[[3.0, 4.0]]> : tensor<1x2xf32>
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %w = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !t
  %row = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %first = linalg.matmul ins(%a, %b : tensor<2x1xf32>, tensor<1x2xf32>) outs(%v : !t) -> !t
  %0 = linalg.matmul ins(%x, %first : !t, !t) outs(%x : !t) -> !t
  %second = linalg.matmul ins(%a, %b : tensor<2x1xf32>, tensor<1x2xf32>) outs(%w : !t) -> !t
  %empty = tensor.empty() : !t
  %bias = linalg.broadcast ins(%row : tensor<2xf32>) outs(%empty : !t) dimensions = [0]
  %1 = linalg.matmul ins(%0, %second : !t, !t) outs(%bias : !t) -> !t
  return %1 : !t
}
