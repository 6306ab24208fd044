// RUN: tercet-opt --tercet-promote-buffers=max-bytes=1024 %s | FileCheck %s
// RUN: tercet-opt --tercet-promote-buffers='max-bytes=1024 memory-space=3' %s \
// RUN:   | FileCheck %s --check-prefix=SHARED

func.func private @use(memref<?x8xf16>)

// CHECK-LABEL: @bounded
//       CHECK:   %[[ROWS:.+]] = arith.minsi
//       CHECK:   %[[BYTES:.+]] = memref.alloca() {alignment = 64 : i64} : memref<256xi8>
//       CHECK:   %[[VIEW:.+]] = memref.view %[[BYTES]][%{{.+}}][%[[ROWS]]]
//  CHECK-NEXT:   call @use(%[[VIEW]])
//  CHECK-NEXT:   return

// SHARED-LABEL: @bounded
//       SHARED:   memref.alloc() {alignment = 64 : i64} : memref<256xi8, 3>
func.func @bounded(%n: index) {
  %most = arith.constant 16 : index
  %rows = arith.minsi %n, %most : index
  %0 = memref.alloc(%rows) : memref<?x8xf16>
  call @use(%0) : (memref<?x8xf16>) -> ()
  memref.dealloc %0 : memref<?x8xf16>
  return
}

// The bytes of the last three wrap to 0, to a negative number and to 0.
// CHECK-LABEL: @no_small_bound
//   CHECK-NOT:   memref.view

// SHARED-LABEL: @no_small_bound
//   SHARED-NOT:   memref.view
//       SHARED:   return
func.func @no_small_bound(%n: index) {
  %unbounded = memref.alloc(%n) : memref<?x8xf16>
  %two_to_53 = arith.constant 9007199254740992 : index
  %huge = arith.minui %n, %two_to_53 : index
  %0 = memref.alloc(%huge) : memref<?x8xf16>
  %1 = memref.alloc(%huge) : memref<?x32x16x100xf16>
  %2 = memref.alloc(%huge) : memref<?x512xf16>
  %3 = memref.alloc(%huge, %huge) : memref<?x?xi8>
  return
}

// A product that may wrap is not bounded by the product of its factors' bounds.
// CHECK-LABEL: @wrapping_size
//   CHECK-NOT:   memref.view
func.func @wrapping_size(%n: index) {
  %two_to_32 = arith.constant 4294967296 : index
  %side = arith.minui %n, %two_to_32 : index
  %area = arith.muli %side, %side : index
  %0 = memref.alloc(%area) : memref<?xi8>
  return
}

// The limit is for all the buffers together, and the smallest come first.
// CHECK-LABEL: @together
//  CHECK-NEXT:   memref.alloc() : memref<200xf32>
//  CHECK-NEXT:   memref.alloca() {{.*}} : memref<400xi8>
//       CHECK:   memref.alloca() {{.*}} : memref<512xi8>
func.func @together() {
  %0 = memref.alloc() : memref<200xf32>
  %1 = memref.alloc() : memref<100xf32>
  %2 = memref.alloc() : memref<64xindex>
  return
}

// CHECK-LABEL: @escapes
//   CHECK-NOT:   memref.view
func.func @escapes() -> memref<?xf32> {
  %0 = memref.alloc() : memref<4xf32>
  %1 = memref.cast %0 : memref<4xf32> to memref<?xf32>
  return %1 : memref<?xf32>
}
