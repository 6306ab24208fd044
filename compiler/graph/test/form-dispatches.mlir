// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-fuse-elementwise \
// RUN:   --tercet-raise-kernels --tercet-form-dispatches --split-input-file %s | FileCheck %s

// Two layers share one kernel, which holds the fill and the epilogue.
// CHECK-LABEL: @layers
//       CHECK:   %[[FIRST:.+]] = tercet.dispatch @k0_contraction_8x8(%arg0, %arg1)
//  CHECK-NEXT:   %[[SECOND:.+]] = tercet.dispatch @k0_contraction_8x8(%[[FIRST]], %arg1)
//  CHECK-NEXT:   return %[[SECOND]]
//       CHECK: func.func private @k0_contraction_8x8
//       CHECK:   math.tanh
//   CHECK-NOT: func.func private
!t = tensor<8x8xf32>
func.func @layers(%x: !t, %w: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !t
  %start = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
  %0 = linalg.matmul ins(%x, %w : !t, !t) outs(%start : !t) -> !t
  %1 = linalg.tanh ins(%0 : !t) outs(%empty : !t) -> !t
  %2 = linalg.matmul ins(%1, %w : !t, !t) outs(%start : !t) -> !t
  %3 = linalg.tanh ins(%2 : !t) outs(%empty : !t) -> !t
  return %3 : !t
}

// -----

// CHECK-LABEL: @softmax
//       CHECK:   %[[ROWS:.+]] = tercet.dispatch @k0_rows_8x5(%arg0)
//  CHECK-NEXT:   return %[[ROWS]]
//       CHECK: func.func private @k0_rows_8x5
//       CHECK:   tercet.rows rank 1
!t = tensor<8x5xf32>
!r = tensor<8xf32>
func.func @softmax(%x: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !t
  %row = tensor.empty() : !r
  %start = linalg.fill ins(%zero : f32) outs(%row : !r) -> !r
  %powers = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
  %sums = linalg.reduce { arith.addf } ins(%powers : !t) outs(%start : !r) dimensions = [1]
  %wide = linalg.broadcast ins(%sums : !r) outs(%empty : !t) dimensions = [1]
  %0 = linalg.div ins(%powers, %wide : !t, !t) outs(%empty : !t) -> !t
  return %0 : !t
}

// -----

// Every row needs the sums of all rows, so they are a kernel of their own.
// CHECK-LABEL: @across_rows
//       CHECK:   tercet.dispatch @k0_reduction_8
//       CHECK:   tercet.dispatch @k1_elementwise_8x8
!t = tensor<8x8xf32>
func.func @across_rows(%x: !t, %start: tensor<8xf32>) -> !t {
  %empty = tensor.empty() : !t
  %sums = linalg.reduce { arith.addf } ins(%x : !t) outs(%start : tensor<8xf32>) dimensions = [1]
  %wide = linalg.broadcast ins(%sums : tensor<8xf32>) outs(%empty : !t) dimensions = [0]
  %0 = linalg.div ins(%x, %wide : !t, !t) outs(%empty : !t) -> !t
  return %0 : !t
}

// -----

// CHECK-LABEL: @update
//       CHECK:   %[[UPDATED:.+]] = tercet.dispatch @k0_update_9(%arg0, %arg1) scalars(%arg2 : index) tied [1]
//  CHECK-NEXT:   return %[[UPDATED]]
func.func @update(%x: tensor<2xf32>, %whole: tensor<9xf32>, %at: index) -> tensor<9xf32> {
  %0 = linalg.exp ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
  %1 = tensor.insert_slice %0 into %whole[%at] [2] [1] : tensor<2xf32> into tensor<9xf32>
  return %1 : tensor<9xf32>
}

// -----

// The producer of the updates is fused in, unless it reads the destination.
// CHECK-LABEL: @scatter
//       CHECK:   %[[FIRST:.+]] = tercet.dispatch @k0_scatter_9(%arg0, %arg1, %arg2) tied [1]
//       CHECK:   %[[READ:.+]] = tercet.dispatch @k1_elementwise_2(%[[FIRST]])
//       CHECK:   tercet.dispatch @k2_scatter_9(%[[READ]], %[[FIRST]], %arg2) tied [1]
//       CHECK: @k0_scatter_9{{.*}} attributes {tercet.checks_first}
//       CHECK:   math.exp
//       CHECK: @k2_scatter_9{{.*}} -> tensor<9xf32> {
func.func @scatter(%x: tensor<2xf32>, %whole: tensor<9xf32>, %at: tensor<2x1xi32>) -> tensor<9xf32> {
  %0 = linalg.exp ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
  %1 = tercet.scatter %0 into %whole[%at] batch_dims [0] index_dims [0] update_dims [-1]
      : tensor<2xf32> into tensor<9xf32>[tensor<2x1xi32>]
  %2 = tensor.extract_slice %1[3] [2] [1] : tensor<9xf32> to tensor<2xf32>
  %3 = tercet.scatter %2 into %1[%at] batch_dims [0] index_dims [0] update_dims [-1]
      drop_out_of_range : tensor<2xf32> into tensor<9xf32>[tensor<2x1xi32>]
  return %3 : tensor<9xf32>
}

// -----

// Rows take the contractions on either side with them.
// CHECK-LABEL: @attention
//       CHECK:   %[[MIXED:.+]] = tercet.dispatch @k0_attention_8x4(%arg0, %arg1, %arg2)
//  CHECK-NEXT:   return %[[MIXED]]
//       CHECK: func.func private @k0_attention_8x4
//       CHECK:   tercet.attention
!q = tensor<8x4xf32>
!k = tensor<4x5xf32>
!v = tensor<5x4xf32>
!t = tensor<8x5xf32>
!r = tensor<8xf32>
func.func @attention(%q: !q, %k: !k, %v: !v) -> !q {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !t
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
  %scores = linalg.matmul ins(%q, %k : !q, !k) outs(%zeros : !t) -> !t
  %powers = linalg.exp ins(%scores : !t) outs(%empty : !t) -> !t
  %row = tensor.empty() : !r
  %start = linalg.fill ins(%zero : f32) outs(%row : !r) -> !r
  %sums = linalg.reduce { arith.addf } ins(%powers : !t) outs(%start : !r) dimensions = [1]
  %wide = linalg.broadcast ins(%sums : !r) outs(%empty : !t) dimensions = [1]
  %shares = linalg.div ins(%powers, %wide : !t, !t) outs(%empty : !t) -> !t
  %result = tensor.empty() : !q
  %cleared = linalg.fill ins(%zero : f32) outs(%result : !q) -> !q
  %0 = linalg.matmul ins(%shares, %v : !t, !v) outs(%cleared : !q) -> !q
  return %0 : !q
}

// -----

// One kernel serves both scatters, and each dispatch says whom to blame.
// CHECK-LABEL: @blame
//       CHECK:   tercet.dispatch @k0_scatter_9({{.+}} {tercet.blamed = ["first"], tercet.nodes = ["first"
//       CHECK:   tercet.dispatch @k0_scatter_9({{.+}} {tercet.blamed = ["second"], tercet.nodes = ["second"
func.func @blame(%x: tensor<2xf32>, %whole: tensor<9xf32>, %at: tensor<2x1xi32>) -> tensor<9xf32> {
  %0 = tercet.scatter %x into %whole[%at] batch_dims [0] index_dims [0] update_dims [-1]
      : tensor<2xf32> into tensor<9xf32>[tensor<2x1xi32>] loc("first")
  %1 = tercet.scatter %x into %0[%at] batch_dims [0] index_dims [0] update_dims [-1]
      : tensor<2xf32> into tensor<9xf32>[tensor<2x1xi32>] loc("second")
  return %1 : tensor<9xf32>
}

// -----

// The matmul can run while the other device still works.
// CHECK-LABEL: @late_transfer
//       CHECK:   tercet.dispatch @k0_contraction_8x8
//       CHECK:   tercet.dispatch @k1_elementwise_8x8
!t = tensor<8x8xf32>
func.func @late_transfer(%x: !t, %start: !t, %far: !t) -> !t {
  %near = tercet.transfer %far to 0 : !t
  %0 = linalg.matmul ins(%x, %x : !t, !t) outs(%start : !t) -> !t
  %empty = tensor.empty() : !t
  %1 = linalg.add ins(%0, %near : !t, !t) outs(%empty : !t) -> !t
  return %1 : !t
}
