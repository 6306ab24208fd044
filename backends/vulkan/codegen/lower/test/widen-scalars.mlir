// RUN: tercet-opt --tercet-vulkan-widen-scalars %s | FileCheck %s

// A sum ignores the extra bits, and a signed shift sets them first.
// CHECK-LABEL: @halve_sum(
// CHECK: %[[SUM:.*]] = arith.addi %arg0, %arg1 : i32
// CHECK: %[[TOP:.*]] = arith.shli %[[SUM]], %c24_i32
// CHECK: %[[SIGNED:.*]] = arith.shrsi %[[TOP]], %c24_i32
// CHECK: arith.shrsi %[[SIGNED]], %c1_i32
func.func @halve_sum(%x: i8, %y: i8) -> i8 {
  %one = arith.constant 1 : i8
  %sum = arith.addi %x, %y : i8
  %0 = arith.shrsi %sum, %one : i8
  return %0 : i8
}
