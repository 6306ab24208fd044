// RUN: tercet-opt --tercet-resolve-sizes %s | FileCheck %s

// CHECK-LABEL: @named
//       CHECK:   %[[N:.+]] = tensor.dim %arg0
//   CHECK-NOT:   tensor.dim
//       CHECK:   return %[[N]], %[[N]]
func.func @named(%a: tensor<?xf32> {tercet.dims = ["n"]}, %b: tensor<?xf32> {tercet.dims = ["n"]}) -> (index, index) {
  %c0 = arith.constant 0 : index
  %sum = linalg.add ins(%b, %b : tensor<?xf32>, tensor<?xf32>) outs(%b : tensor<?xf32>) -> tensor<?xf32>
  %0 = tensor.dim %a, %c0 : tensor<?xf32>
  %1 = tensor.dim %sum, %c0 : tensor<?xf32>
  return %0, %1 : index, index
}

// CHECK-LABEL: @checked
//       CHECK:   tercet.require %{{.+}}, "first"
//   CHECK-NOT:   tercet.require
//       CHECK:   return %arg0
func.func @checked(%m: index, %n: index) -> index {
  %0 = arith.cmpi eq, %m, %n : index
  tercet.require %0, "first"
  %1 = arith.cmpi eq, %m, %n : index
  tercet.require %1, "second"
  return %n : index
}

// A check that may not run proves nothing afterwards.
// CHECK-LABEL: @conditional
//       CHECK:   return %arg1
func.func @conditional(%m: index, %n: index, %maybe: i1) -> index {
  scf.if %maybe {
    %0 = arith.cmpi eq, %m, %n : index
    tercet.require %0, "equal"
  }
  return %n : index
}
