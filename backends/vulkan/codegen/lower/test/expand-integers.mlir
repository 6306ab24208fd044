// RUN: tercet-opt --tercet-vulkan-expand-integers %s | FileCheck %s

// CHECK-LABEL: @remainder(
// CHECK: %[[QUOTIENT:.*]] = arith.divsi %arg0, %arg1
// CHECK: %[[PRODUCT:.*]] = arith.muli %[[QUOTIENT]], %arg1
// CHECK: arith.subi %arg0, %[[PRODUCT]]
func.func @remainder(%x: i32, %y: i32) -> i32 {
  %0 = arith.remsi %x, %y : i32
  return %0 : i32
}
