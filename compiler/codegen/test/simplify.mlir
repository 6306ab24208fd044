// RUN: tercet-opt --tercet-simplify %s | FileCheck %s

// CHECK-LABEL: @static_size
//       CHECK:   tensor.empty() : tensor<4xf32>
//   CHECK-NOT:   tercet.require
//       CHECK:   scf.for {{.+}} -> (tensor<?xf32>)
func.func @static_size(%n: index) -> tensor<?xf32> {
  %c4 = arith.constant 4 : index
  %start = tensor.empty(%c4) : tensor<?xf32>
  %same = arith.cmpi eq, %n, %n : index
  tercet.require %same, "never fails"
  %0 = scf.for %i = %c4 to %n step %c4 iter_args(%t = %start) -> tensor<?xf32> {
    %longer = tensor.concat dim(0) %t, %t : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %longer : tensor<?xf32>
  }
  return %0 : tensor<?xf32>
}
