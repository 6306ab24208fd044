// RUN: tercet-opt --tercet-place %s | FileCheck %s

// The input goes to its first user. The second transfer is redundant, and its
// user stays on device 2 all the same.
// CHECK-LABEL: func.func @main(
//  CHECK-SAME:     %[[X:.+]]: tensor<4xf32> {tercet.device = 1 : i64}
//  CHECK-SAME:     -> (tensor<4xf32> {tercet.device = 0 : i64})
//       CHECK:   %[[A:.+]] = linalg.abs {tercet.device = 1 : i64} ins(%[[X]] :
//  CHECK-NEXT:   %[[THERE:.+]] = tercet.transfer %[[A]] to 2 :
//  CHECK-NEXT:   %[[B:.+]] = linalg.exp {tercet.device = 2 : i64} ins(%[[THERE]] :
//  CHECK-NEXT:   %[[BACK:.+]] = tercet.transfer %[[B]] to 0 :
//  CHECK-NEXT:   return %[[BACK]]
func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32> {tercet.device = 0}) {
  %e = tensor.empty() : tensor<4xf32>
  %a = linalg.abs ins(%x : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
      loc(fused<{tercet.device = 1}>["abs"])
  %t = tercet.transfer %a to 2 : tensor<4xf32>
  %u = tercet.transfer %t to 2 : tensor<4xf32>
  %b = linalg.exp ins(%u : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  return %b : tensor<4xf32>
}
