// RUN: tercet-opt --tercet-check-alignment %s | FileCheck %s

// A check comes before each claim, so that the claim cannot prove it.
// CHECK-LABEL: @claims
//       CHECK:   memref.extract_aligned_pointer_as_index %arg0
//       CHECK:   tercet.require {{.*}} aligned to {} bytes {{.*}} (%c64
//  CHECK-NEXT:   %[[ALIGNED:.+]] = memref.assume_alignment
//       CHECK:   memref.extract_aligned_pointer_as_index %[[ALIGNED]]
//       CHECK:   tercet.require {{.*}} (%c16
//  CHECK-NEXT:   vector.load
//  CHECK-NEXT:   vector.store
func.func @claims(%x: memref<?xf32>, %i: index) {
  %aligned = memref.assume_alignment %x, 64 : memref<?xf32>
  %0 = vector.load %aligned[%i] {tercet.alignment = 16} : memref<?xf32>, vector<4xf32>
  vector.store %0, %aligned[%i] : memref<?xf32>, vector<4xf32>
  return
}
