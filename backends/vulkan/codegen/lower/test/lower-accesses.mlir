// RUN: tercet-opt --tercet-vulkan-lower-accesses %s | FileCheck %s

// CHECK-LABEL: @main(%arg0: i64, %arg1: i64,
// CHECK: spirv.Load "PhysicalStorageBuffer" {{.*}} ["Aligned", 16] : vector<4xi32>
// CHECK: spirv.AtomicAnd
// CHECK: spirv.AtomicOr
func.func @main(%from: memref<?xf16>, %to: memref<?xf16>, %i: index) {
  %eight = vector.load %from[%i] {tercet.alignment = 16} : memref<?xf16>, vector<8xf16>
  %last = vector.extract %eight[7] : f16 from vector<8xf16>
  memref.store %last, %to[%i] : memref<?xf16>
  return
}
