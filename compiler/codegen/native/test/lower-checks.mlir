// RUN: tercet-opt --tercet-lower-checks %s | FileCheck %s

//   CHECK-DAG: ("node {} of %s\00")
//   CHECK-DAG: ("index {} is out of range for a dimension of size {}\00")
// CHECK-LABEL: func.func @check
//       CHECK:   %[[VALID:.+]] = arith.cmpi ult, %arg0, %arg1
//       CHECK:   cf.cond_br %[[VALID]], ^[[GO_ON:.+]], ^[[FAIL:.+]]
//       CHECK: ^[[GO_ON]]:
//       CHECK:   return %true
//       CHECK: ^[[FAIL]]:
// CHECK-COUNT-4: llvm.store
//       CHECK:   return %false
func.func @check(%i: index, %n: index, %failure: !llvm.ptr) -> i1 {
  %0 = tercet.check_index %i, %n loc("node {} of %s")
  %true = arith.constant true
  return %true : i1
}
