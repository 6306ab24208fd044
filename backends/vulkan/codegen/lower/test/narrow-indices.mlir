// RUN: tercet-opt --tercet-vulkan-narrow-indices %s | FileCheck %s

// Only within the branch is the dividend known to fit.
// CHECK-LABEL: @divide(
// CHECK: %[[OUTSIDE:.*]] = arith.divui {{.*}} : i64
// CHECK: scf.if
// CHECK: arith.divui {{.*}} : i32
// CHECK: else
// CHECK: scf.yield %[[OUTSIDE]]
func.func @divide(%x: i64 {tercet.range = array<i64: 0, 1099511627776>},
                  %size: i64 {tercet.range = array<i64: 1, 2147483647>}) -> i64 {
  %outside = arith.divui %x, %size : i64
  %isLess = arith.cmpi slt, %x, %size : i64
  %0 = scf.if %isLess -> i64 {
    %inside = arith.divui %x, %size : i64
    scf.yield %inside : i64
  } else {
    scf.yield %outside : i64
  }
  return %0 : i64
}
