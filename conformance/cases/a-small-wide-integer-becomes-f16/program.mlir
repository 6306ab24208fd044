func.func @main(%arg0: tensor<2x2xf16>) -> tensor<2x2xf16> {
  %0 = tensor.empty() : tensor<2x2xf16>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg0 : tensor<2x2xf16>, tensor<2x2xf16>) outs(%0 : tensor<2x2xf16>) {
  ^bb0(%in: f16, %in_0: f16, %out: f16):
    %2 = arith.extf %in : f16 to f32
    %cst = arith.constant -1.000000e+02 : f32
    %3 = arith.maxnumf %2, %cst : f32
    %cst_1 = arith.constant 1.000000e+02 : f32
    %4 = arith.minnumf %3, %cst_1 : f32
    %cst_2 = arith.constant 1.000000e+00 : f32
    %5 = arith.mulf %4, %cst_2 : f32
    %6 = arith.fptosi %5 : f32 to i128
    %c2_i128 = arith.constant 2 : i128
    %c127_i128 = arith.constant 127 : i128
    %7 = arith.andi %6, %c127_i128 : i128
    %8 = arith.addi %7, %c2_i128 : i128
    %9 = arith.sitofp %8 : i128 to f16
    linalg.yield %9 : f16
  } -> tensor<2x2xf16>
  return %1 : tensor<2x2xf16>
}
