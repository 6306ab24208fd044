// RUN: tercet-opt --tercet-vulkan-expand-floats %s | FileCheck %s --check-prefixes=CHECK,FLUSHES
// RUN: tercet-opt --tercet-vulkan-expand-floats=preserves-f32 %s | FileCheck %s --check-prefixes=CHECK,KEEPS

// The square of a whole number cannot be subnormal.
// CHECK-LABEL: @main(
// CHECK: arith.mulf
// FLUSHES: call @multiply_f32_f32_f32
// KEEPS: arith.mulf
// CHECK: call @divide_f32_f32_f32
func.func @main(%x: f32, %i: i8) -> f32 {
  %whole = arith.sitofp %i : i8 to f32
  %square = arith.mulf %whole, %whole : f32
  %product = arith.mulf %square, %x : f32
  %0 = arith.divf %product, %whole : f32
  return %0 : f32
}
