// RUN: tercet-import %s | FileCheck %s --implicit-check-not=affine.for

// CHECK: scf.for
// CHECK: affine.apply
func.func @main(%n: index) -> index {
  %zero = arith.constant 0 : index
  %sum = affine.for %i = 0 to %n iter_args(%total = %zero) -> index {
    %row:2 = affine.delinearize_index %i into (8, 4) : index, index
    %next = arith.addi %total, %row#1 : index
    affine.yield %next : index
  }
  return %sum : index
}
