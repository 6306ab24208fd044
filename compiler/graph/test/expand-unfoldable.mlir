// RUN: tercet-opt --tercet-expand-unfoldable --tercet-simplify %s | FileCheck %s

// CHECK-LABEL: @constants
//   CHECK-DAG:   %[[NAN:.+]] = arith.constant 0x7FC00000 : f32
//   CHECK-DAG:   %[[SIX:.+]] = arith.constant 6.0{{.*}} : f4E2M1FN
//       CHECK:   return %[[NAN]], %[[SIX]]
func.func @constants() -> (f32, f4E2M1FN) {
  %nan = arith.constant 0xFF : f8E8M0FNU
  %0 = arith.extf %nan : f8E8M0FNU to f32
  %one = arith.constant 1.0 : f4E2M1FN
  %zero = arith.constant 0.0 : f4E2M1FN
  %1 = arith.divf %one, %zero : f4E2M1FN
  return %0, %1 : f32, f4E2M1FN
}
