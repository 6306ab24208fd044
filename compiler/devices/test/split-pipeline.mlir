// RUN: tercet-opt --tercet-split-pipeline=devices=2 %s | FileCheck %s

// The f32 weight is as large as the two that follow.
// CHECK: linalg.matmul {tercet.device = 0 : i64}
// CHECK: linalg.abs ins
// CHECK: linalg.matmul {tercet.device = 1 : i64}
// CHECK: linalg.matmul {tercet.device = 1 : i64}
func.func @main(%x: tensor<2x2xf32>, %z: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %u = arith.constant dense<1.0> : tensor<2x2xf32>
  %v = arith.constant dense<2.0> : tensor<2x2xf16>
  %w = arith.constant dense<3.0> : tensor<2x2xf16>
  %a = linalg.matmul ins(%x, %u : tensor<2x2xf32>, tensor<2x2xf32>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  %b = linalg.abs ins(%a : tensor<2x2xf32>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  %c = linalg.matmul ins(%b, %v : tensor<2x2xf32>, tensor<2x2xf16>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  %d = linalg.matmul ins(%c, %w : tensor<2x2xf32>, tensor<2x2xf16>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %d : tensor<2x2xf32>
}
