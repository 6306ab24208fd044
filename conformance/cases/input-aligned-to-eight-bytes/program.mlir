func.func @main(%arg0: tensor<64xf32>, %arg1: tensor<64xf32>) -> tensor<64xf32> {
  %0 = arith.addf %arg0, %arg1 : tensor<64xf32>
  return %0 : tensor<64xf32>
}
