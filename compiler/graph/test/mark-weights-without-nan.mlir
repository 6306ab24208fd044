// RUN: tercet-opt --tercet-lower-to-generics --tercet-mark-weights-without-nan %s | FileCheck %s

// CHECK-LABEL: @weights
//       CHECK:   arith.extf %{{.+}} fastmath<nnan> : f8E4M3FN
//       CHECK:   arith.extf %in : f8E4M3FN
//       CHECK:   arith.extf %in : f8E4M3FN
func.func @weights(%input: tensor<2xf8E4M3FN>, %out: tensor<2xf32>)
    -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %finite = arith.constant dense<[1.0, -448.0]> : tensor<2xf8E4M3FN>
  %poisoned = arith.constant dense<[1.0, 0xFF]> : tensor<2xf8E4M3FN>
  %0 = linalg.map { arith.extf } ins(%finite : tensor<2xf8E4M3FN>) outs(%out : tensor<2xf32>)
  %1 = linalg.map { arith.extf } ins(%poisoned : tensor<2xf8E4M3FN>) outs(%out : tensor<2xf32>)
  %2 = linalg.map { arith.extf } ins(%input : tensor<2xf8E4M3FN>) outs(%out : tensor<2xf32>)
  return %0, %1, %2 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}
