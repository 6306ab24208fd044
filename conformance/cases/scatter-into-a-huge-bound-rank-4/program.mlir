func.func @main(%arg0: index, %arg1: tensor<8x16x4xi32>, %arg2: tensor<8x16xf16>) -> tensor<?x32x16x100xf16> {
  %c9007199254740992 = arith.constant 9007199254740992 : index
  %0 = arith.minui %arg0, %c9007199254740992 : index
  %cst = arith.constant 1.000000e+00 : f16
  %splat = tensor.splat %cst[%0] : tensor<?x32x16x100xf16>
  %1 = tercet.scatter %arg2 into %splat[%arg1] batch_dims [0, 1] index_dims [0, 1, 2, 3] update_dims [-1, -1] : tensor<8x16xf16> into tensor<?x32x16x100xf16>[tensor<8x16x4xi32>]
  return %1 : tensor<?x32x16x100xf16>
}
