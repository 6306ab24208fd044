// RUN: tercet-opt --canonicalize --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK-LABEL: @proved
//  CHECK-NEXT:   %[[LAST:.+]] = arith.constant 3
//  CHECK-NEXT:   return %[[LAST]]
func.func @proved() -> index {
  %true = arith.constant true
  %minus_one = arith.constant -1 : index
  %four = arith.constant 4 : index
  tercet.require %true, "never fails"
  %0 = tercet.check_index %minus_one, %four wrap
  return %0 : index
}

// -----

// CHECK-LABEL: @out_of_range
//       CHECK:   tercet.check_index
func.func @out_of_range() -> index {
  %four = arith.constant 4 : index
  %0 = tercet.check_index %four, %four wrap
  return %0 : index
}

// -----

func.func @placeholders(%ok: i1, %n: index) {
  // expected-error @+1 {{in its message for each value}}
  tercet.require %ok, "got {} and {}" (%n)
  return
}
