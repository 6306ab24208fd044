// RUN: tercet-opt --tercet-vulkan-scalarize %s | FileCheck %s

// CHECK-LABEL: @swap(
// CHECK-SAME: %[[X:.*]]: f32, %[[Y:.*]]: f32) -> (f32, f32)
// CHECK: %[[FIRST:.*]] = arith.negf %[[Y]]
// CHECK: %[[SECOND:.*]] = arith.negf %[[X]]
// CHECK: return %[[FIRST]], %[[SECOND]]
func.func @swap(%pair: vector<2xf32>) -> vector<2xf32> {
  %x = vector.extract %pair[0] : f32 from vector<2xf32>
  %y = vector.extract %pair[1] : f32 from vector<2xf32>
  %swapped = vector.from_elements %y, %x : vector<2xf32>
  %0 = arith.negf %swapped : vector<2xf32>
  return %0 : vector<2xf32>
}
