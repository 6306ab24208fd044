// RUN: tercet-opt --tercet-vulkan-estimate-before-rounding --cse %s | FileCheck %s

// CHECK-LABEL: @sigmoid(
// CHECK-COUNT-2: spirv.GL.Exp
// CHECK: %[[KNOWN:.*]]:3 = scf.while
// CHECK: math.exp {{.*}} : f32
// CHECK: arith.divf {{.*}} : f32
// CHECK: %[[ALL:.*]] = vector.from_elements %[[KNOWN]]#0, %[[KNOWN]]#1
// CHECK: arith.truncf %[[ALL]]
func.func @sigmoid(%x: vector<2xf32>) -> vector<2xf16> {
  %one = arith.constant dense<1.0> : vector<2xf32>
  %power = math.exp %x : vector<2xf32>
  %sum = arith.addf %power, %one : vector<2xf32>
  %0 = arith.divf %one, %sum : vector<2xf32>
  %1 = arith.truncf %0 : vector<2xf32> to vector<2xf16>
  return %1 : vector<2xf16>
}

// The terms of this sum may cancel, which leaves only their errors.
// CHECK-LABEL: @difference(
// CHECK-NOT: spirv
func.func @difference(%x: f32) -> f16 {
  %one = arith.constant 1.0 : f32
  %minusOne = arith.constant -1.0 : f32
  %power = math.exp %x : f32
  %sum = arith.addf %power, %minusOne : f32
  %0 = arith.divf %one, %sum : f32
  %1 = arith.truncf %0 : f32 to f16
  return %1 : f16
}
