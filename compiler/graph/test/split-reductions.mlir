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
