// RUN: tercet-opt --tercet-guard-division %s | FileCheck %s

// CHECK-LABEL: @divide
//       CHECK:   %[[ZERO:.+]] = arith.cmpi eq, %arg1
//       CHECK:   %[[DIVIDEND:.+]] = arith.select %[[ZERO]], %c0_i32, %arg0
//       CHECK:   %[[DIVISOR:.+]] = arith.select %[[ZERO]], %c1_i32, %arg1
//       CHECK:   %[[QUOTIENT:.+]] = arith.divui %[[DIVIDEND]], %[[DIVISOR]]
//  CHECK-NEXT:   arith.divsi %[[QUOTIENT]], %c3_i32
func.func @divide(%x: i32, %y: i32) -> i32 {
  %three = arith.constant 3 : i32
  %0 = arith.divui %x, %y : i32
  %1 = arith.divsi %0, %three : i32
  return %1 : i32
}
