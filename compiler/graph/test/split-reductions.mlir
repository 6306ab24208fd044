// RUN: tercet-opt --tercet-lower-to-generics --tercet-split-reductions --tercet-raise-kernels --tercet-form-dispatches %s | FileCheck %s

// CHECK-LABEL: @sum
//       CHECK:   %[[PARTS:.+]] = tercet.dispatch @k0_reduction_32
//       CHECK:   %[[SUM:.+]] = tercet.dispatch @k1_rows_scalar({{.*}}%[[PARTS]])
//       CHECK:   return %[[SUM]]
func.func @sum(%x: tensor<?x7xf32>, %start: tensor<f32>) -> tensor<f32> {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<?x7xf32>) outs(%start : tensor<f32>) dimensions = [0, 1]
  return %0 : tensor<f32>
}

// CHECK-LABEL: @short
//  CHECK-NEXT:   tercet.dispatch @k2_reduction_scalar
//  CHECK-NEXT:   return
func.func @short(%x: tensor<99xf32>, %start: tensor<f32>) -> tensor<f32> {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<99xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}

// The tensor is read again, so each row is a part, and the last kernel has parallel loops.
// CHECK-LABEL: @normalized
//       CHECK:   %[[ROWS:.+]] = tercet.dispatch @k3_reduction_
//       CHECK:   %[[SUM:.+]] = tercet.dispatch @k4_reduction_scalar({{.*}}%[[ROWS]]
//       CHECK:   tercet.dispatch @k5_elementwise_{{.*}}%[[SUM]]
func.func @normalized(%x: tensor<?x64xf32>, %start: tensor<f32>) -> tensor<?x64xf32> {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<?x64xf32>) outs(%start : tensor<f32>) dimensions = [0, 1]
  %1 = linalg.broadcast ins(%0 : tensor<f32>) outs(%x : tensor<?x64xf32>) dimensions = [0, 1]
  %2 = arith.divf %x, %1 : tensor<?x64xf32>
  return %2 : tensor<?x64xf32>
}
