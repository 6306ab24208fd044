// RUN: tercet-opt --tercet-state-alignment %s | FileCheck %s \
// RUN:   --implicit-check-not=memref.copy --implicit-check-not=memref.alloc \
// RUN:   --implicit-check-not=assume_alignment --implicit-check-not='%%arg0[' \
// RUN:   --implicit-check-not='] {tercet.alignment'

// Every use takes the result, in nested regions and calls too. A caller's buffer gets no claim.
// CHECK-LABEL: func.func @uses
//  CHECK-NEXT:   %[[ALIGNED:.+]] = memref.assume_alignment %arg0, 64
//   CHECK-NOT:   %arg0
//       CHECK:   memref.load %[[ALIGNED]]
//       CHECK:   call @uses(%[[ALIGNED]], %[[ALIGNED]]
//   CHECK-NOT:   %arg0
//       CHECK:   return %[[ALIGNED]]
func.func @uses(%own: memref<?xf32> {tercet.alignment = 64}, %callers: memref<?xf32>, %i: index) -> memref<?xf32> {
  scf.for %j = %i to %i step %i {
    %0 = memref.load %own[%j] : memref<?xf32>
    memref.store %0, %callers[%j] : memref<?xf32>
  }
  %1 = func.call @uses(%own, %own, %i) : (memref<?xf32>, memref<?xf32>, index) -> memref<?xf32>
  return %own : memref<?xf32>
}

// A view has only what its offset and strides keep.
// CHECK-LABEL: func.func @views
//       CHECK:   %[[BASE:.+]] = memref.assume_alignment %arg0, 64
//       CHECK:   memref.subview %[[BASE]][0, 1]
//       CHECK:   %[[ROW:.+]] = memref.subview %[[BASE]][%arg1, 0]
//  CHECK-NEXT:   memref.assume_alignment %[[ROW]], 8
//       CHECK:   %[[ROWS:.+]] = memref.subview %[[BASE]][%arg2, 0]
//  CHECK-NEXT:   memref.assume_alignment %[[ROWS]], 32
func.func @views(%x: memref<?x12xf16> {tercet.alignment = 64}, %row: index, %fourth: index {tercet.multiple_of = 4})
    -> (memref<1x2xf16, strided<[12, 1], offset: 1>>, memref<1x8xf16, strided<[12, 1], offset: ?>>,
        memref<1x8xf16, strided<[12, 1], offset: ?>>) {
  %0 = memref.subview %x[0, 1] [1, 2] [1, 1] : memref<?x12xf16> to memref<1x2xf16, strided<[12, 1], offset: 1>>
  %1 = memref.subview %x[%row, 0] [1, 8] [1, 1] : memref<?x12xf16> to memref<1x8xf16, strided<[12, 1], offset: ?>>
  %2 = memref.subview %x[%fourth, 0] [1, 8] [1, 1] : memref<?x12xf16> to memref<1x8xf16, strided<[12, 1], offset: ?>>
  return %0, %1, %2 : memref<1x2xf16, strided<[12, 1], offset: 1>>, memref<1x8xf16, strided<[12, 1], offset: ?>>,
                      memref<1x8xf16, strided<[12, 1], offset: ?>>
}

// Rows of a dynamic size are as aligned as that size is divisible.
// CHECK-LABEL: func.func @dynamic_rows
//       CHECK:   memref.assume_alignment %arg0, 64
//       CHECK:   %[[VIEW:.+]] = memref.view
//  CHECK-NEXT:   %[[ALIGNED:.+]] = memref.assume_alignment %[[VIEW]], 32
//  CHECK-NEXT:   vector.load %[[ALIGNED]][%arg2, %c0] {tercet.alignment = 16 : i64}
func.func @dynamic_rows(%bytes: memref<?xi8> {tercet.alignment = 64}, %n: index {tercet.multiple_of = 4}, %row: index)
    -> vector<4xf32> {
  %c0 = arith.constant 0 : index
  %c96 = arith.constant 96 : index
  %rows = memref.view %bytes[%c96][%n] : memref<?xi8> to memref<8x?xf32>
  %0 = vector.load %rows[%row, %c0] : memref<8x?xf32>, vector<4xf32>
  return %0 : vector<4xf32>
}

// CHECK-LABEL: func.func @indices
//       CHECK:   memref.assume_alignment %arg0, 64
func.func @indices(%x: memref<?xf32> {tercet.alignment = 64}, %n: index {tercet.multiple_of = 8}, %any: index,
                   %v: vector<4xf32>) {
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %c8 = arith.constant 8 : index

  // Nothing is left after a remainder, an odd stride or an inexact division.
  %rest = arith.remui %n, %c3 : index
  vector.store %v, %x[%rest] : memref<?xf32>, vector<4xf32>
  %odd = arith.muli %any, %c3 : index
  vector.store %v, %x[%odd] : memref<?xf32>, vector<4xf32>
  %sixth = arith.divui %n, %c6 : index
  vector.store %v, %x[%sixth] : memref<?xf32>, vector<4xf32>
  // Nor does an attribute on arithmetic count.
  %claimed = arith.addi %any, %any {tercet.multiple_of = 64} : index
  vector.store %v, %x[%claimed] : memref<?xf32>, vector<4xf32>

  //      CHECK: %[[QUARTER:.+]] = arith.divsi
  // CHECK-NEXT: [%[[QUARTER]]] {tercet.alignment = 8 : i64}
  %quarter = arith.divsi %n, %c4 : index
  vector.store %v, %x[%quarter] : memref<?xf32>, vector<4xf32>

  //      CHECK: %[[ROUNDED:.+]] = arith.subi
  // CHECK-NEXT: [%[[ROUNDED]]] {tercet.alignment = 16 : i64}
  %over = arith.remsi %any, %c4 : index
  %rounded = arith.subi %any, %over : index
  vector.store %v, %x[%rounded] : memref<?xf32>, vector<4xf32>

  // A counter keeps what its start and its step share, and a carried value what all its turns do.
  //      CHECK: scf.for %[[I:[a-z0-9]+]] = {{.*}} iter_args(%[[CARRIED:[a-z0-9]+]] =
  // CHECK-NEXT:   [%[[I]]] {tercet.alignment = 16 : i64}
  // CHECK-NEXT:   [%[[CARRIED]]] {tercet.alignment = 8 : i64}
  %last = scf.for %i = %c4 to %any step %c8 iter_args(%carried = %n) -> index {
    vector.store %v, %x[%i] : memref<?xf32>, vector<4xf32>
    vector.store %v, %x[%carried] : memref<?xf32>, vector<4xf32>
    %next = arith.addi %carried, %c6 : index
    scf.yield %next : index
  }
  return
}
