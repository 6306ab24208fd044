// RUN: tercet-opt --tercet-vulkan-split-wide-integers %s | FileCheck %s

// CHECK-LABEL: @carry(
// CHECK-NOT: i128
// CHECK: arith.addui_extended
// CHECK-NOT: i128
func.func @carry(%x: i64) -> i1 {
  %wide = arith.extui %x : i64 to i128
  %twice = arith.addi %wide, %wide : i128
  %0 = arith.cmpi ult, %wide, %twice : i128
  return %0 : i1
}
