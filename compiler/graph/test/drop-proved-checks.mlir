// RUN: tercet-opt --tercet-lower-to-generics --tercet-insert-shape-checks --tercet-resolve-sizes --tercet-drop-proved-checks %s | FileCheck %s

// CHECK-LABEL: @reversed
//   CHECK-NOT:   tercet.check_index
func.func @reversed(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %0 = tensor.generate %rows {
  ^bb0(%i: index, %j: index):
    %back = arith.subi %c3, %j : index
    %element = tensor.extract %x[%i, %back] : tensor<?x4xf32>
    tensor.yield %element : f32
  } : tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

//   CHECK-LABEL: @too_far
// CHECK-COUNT-3:   tercet.check_index
func.func @too_far(%x: tensor<?x4x4xf32>, %rows: index) -> tensor<?x4xf32> {
  %c1 = arith.constant 1 : index
  %0 = tensor.generate %rows {
  ^bb0(%i: index, %j: index):
    %before = arith.subi %j, %c1 : index
    %after = arith.addi %j, %c1 : index
    %element = tensor.extract %x[%i, %before, %after] : tensor<?x4x4xf32>
    tensor.yield %element : f32
  } : tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}
