// RUN: tercet-opt --tercet-lower-aligned-accesses %s | FileCheck %s

// CHECK-LABEL: @accesses
//       CHECK:   llvm.load {{.*}}alignment = 32
//       CHECK:   llvm.intr.masked.store {{.*}}alignment = 16
//  CHECK-NEXT:   vector.store
func.func @accesses(%x: memref<?xf32>, %i: index, %mask: vector<8xi1>) {
  %0 = vector.load %x[%i] {tercet.alignment = 32} : memref<?xf32>, vector<8xf32>
  vector.maskedstore %x[%i], %mask, %0 {tercet.alignment = 16} : memref<?xf32>, vector<8xi1>, vector<8xf32>
  vector.store %0, %x[%i] : memref<?xf32>, vector<8xf32>
  return
}
