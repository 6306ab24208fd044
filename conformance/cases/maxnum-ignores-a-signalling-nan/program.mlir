func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %0 = arith.maxnumf %arg0, %arg1 : tensor<2xf32>
  %1 = arith.minnumf %arg0, %arg1 : tensor<2xf32>
  %cst = arith.constant dense<[0x7FA00000, 2.000000e+00]> : tensor<2xf32>
  %cst_0 = arith.constant dense<[2.000000e+00, 0x7FA00000]> : tensor<2xf32>
  %2 = arith.maxnumf %cst, %cst_0 : tensor<2xf32>
  return %0, %1, %2 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}
