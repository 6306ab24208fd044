// RUN: tercet-opt --tercet-vulkan-fold-aligned-bits %s | FileCheck %s

// CHECK-LABEL: @low_bits(
// CHECK: %[[ZERO:.*]] = arith.constant 0
// CHECK: %[[KEPT:.*]] = arith.andi %arg0, %c7
// CHECK: return %[[ZERO]], %[[KEPT]]
func.func @low_bits(%x: index {tercet.multiple_of = 4}) -> (index, index) {
  %three = arith.constant 3 : index
  %seven = arith.constant 7 : index
  %0 = arith.andi %x, %three : index
  %1 = arith.andi %x, %seven : index
  return %0, %1 : index, index
}
