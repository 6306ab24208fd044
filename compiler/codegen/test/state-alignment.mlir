// RUN: tercet-opt --tercet-state-alignment %s | FileCheck %s

// CHECK-LABEL: @copy
//  CHECK-NEXT:   %[[ALIGNED:.+]] = memref.assume_alignment %arg0, 64
//  CHECK-NEXT:   %[[ELEMENT:.+]] = memref.load %[[ALIGNED]]
//  CHECK-NEXT:   memref.store %[[ELEMENT]], %arg1
func.func @copy(%weight: memref<?xf32> {tercet.alignment = 64}, %callers: memref<?xf32>, %i: index) {
  %0 = memref.load %weight[%i] : memref<?xf32>
  memref.store %0, %callers[%i] : memref<?xf32>
  return
}
