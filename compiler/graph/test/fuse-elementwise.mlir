// RUN: tercet-opt --tercet-lower-to-generics --tercet-fuse-elementwise %s | FileCheck %s

!t = tensor<8x8xf32>

// CHECK-LABEL: @diamond
//       CHECK:   linalg.generic {{.+}} ins(%arg0 : tensor<8x8xf32>)
//       CHECK:     math.exp
//   CHECK-NOT:     math.exp
//   CHECK-NOT:   linalg.generic
//       CHECK:   return
func.func @diamond(%x: !t) -> !t {
  %empty = tensor.empty() : !t
  %0 = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
  %1 = linalg.erf ins(%0 : !t) outs(%empty : !t) -> !t
  %2 = linalg.mul ins(%0, %1 : !t, !t) outs(%empty : !t) -> !t
  return %2 : !t
}

// A contraction takes a transpose in, and leaves arithmetic out.
// CHECK-LABEL: @contraction
//       CHECK:   %[[POWERS:.+]] = linalg.generic
//       CHECK:     math.exp
//       CHECK:   linalg.generic {{.+}} ins(%[[POWERS]], %arg1 :
func.func @contraction(%x: !t, %y: !t, %start: !t) -> !t {
  %empty = tensor.empty() : !t
  %0 = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
  %1 = linalg.transpose ins(%y : !t) outs(%empty : !t) permutation = [1, 0]
  %2 = linalg.matmul ins(%0, %1 : !t, !t) outs(%start : !t) -> !t
  return %2 : !t
}
