// RUN: tercet-opt --tercet-delay-updates %s | FileCheck %s

!t = tensor<8xf32>

// CHECK-LABEL: @independent
//       CHECK:   @read
//       CHECK:   @update
func.func @independent(%x: !t) -> (!t, !t) {
  %new = tercet.dispatch @update(%x) tied [0] : (!t) -> !t
  %view = tensor.cast %x : !t to tensor<?xf32>
  %0 = tercet.dispatch @read(%view) tied [-1] : (tensor<?xf32>) -> !t
  return %new, %0 : !t, !t
}

// CHECK-LABEL: @reads_both
//       CHECK:   @update
//       CHECK:   @read
func.func @reads_both(%x: !t) -> !t {
  %new = tercet.dispatch @update(%x) tied [0] : (!t) -> !t
  %0 = tercet.dispatch @read(%x, %new) tied [-1] : (!t, !t) -> !t
  return %0 : !t
}
