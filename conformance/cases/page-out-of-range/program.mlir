func.func @main(%arg0: tensor<4x2x32xf32>, %arg1: tensor<3x4x16x32xf16>, %arg2: tensor<?xi64>, %arg3: tensor<3x4x32x16xf16>, %arg4: tensor<?xi64>) -> tensor<4x2x32xf32> {
  %c0 = arith.constant 0 : index
  %dim = tensor.dim %arg2, %c0 : tensor<?xi64>
  %0 = tensor.empty(%dim) : tensor<4x?x32xf16>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2 : tensor<?xi64>) outs(%0 : tensor<4x?x32xf16>) {
  ^bb0(%in: i64, %out: f16):
    %15 = arith.index_cast %in : i64 to index
    %c3 = arith.constant 3 : index
    %16 = tercet.check_index %15, %c3
    %17 = linalg.index 0 : index
    %18 = linalg.index 1 : index
    %19 = linalg.index 2 : index
    %c16 = arith.constant 16 : index
    %20 = arith.remui %18, %c16 : index
    %extracted = tensor.extract %arg1[%16, %17, %20, %19] : tensor<3x4x16x32xf16>
    linalg.yield %extracted : f16
  } -> tensor<4x?x32xf16>
  %cst = arith.constant 0.000000e+00 : f32
  %c0_0 = arith.constant 0 : index
  %dim_1 = tensor.dim %arg2, %c0_0 : tensor<?xi64>
  %2 = tensor.empty(%dim_1) : tensor<4x2x?xf32>
  %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<4x2x?xf32>) -> tensor<4x2x?xf32>
  %4 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %1 : tensor<4x2x32xf32>, tensor<4x?x32xf16>) outs(%3 : tensor<4x2x?xf32>) {
  ^bb0(%in: f32, %in_8: f16, %out: f32):
    %15 = arith.extf %in_8 : f16 to f32
    %16 = arith.mulf %in, %15 : f32
    %17 = arith.addf %out, %16 : f32
    linalg.yield %17 : f32
  } -> tensor<4x2x?xf32>
  %cst_2 = arith.constant 1.000000e+00 : f32
  %5 = tensor.empty() : tensor<4x2xf32>
  %6 = linalg.fill ins(%cst_2 : f32) outs(%5 : tensor<4x2xf32>) -> tensor<4x2xf32>
  %7 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%4 : tensor<4x2x?xf32>) outs(%6 : tensor<4x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %15 = arith.addf %in, %out : f32
    linalg.yield %15 : f32
  } -> tensor<4x2xf32>
  %c0_3 = arith.constant 0 : index
  %dim_4 = tensor.dim %arg2, %c0_3 : tensor<?xi64>
  %8 = tensor.empty(%dim_4) : tensor<4x2x?xf32>
  %9 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4, %7 : tensor<4x2x?xf32>, tensor<4x2xf32>) outs(%8 : tensor<4x2x?xf32>) {
  ^bb0(%in: f32, %in_8: f32, %out: f32):
    %15 = arith.addf %in, %in_8 : f32
    linalg.yield %15 : f32
  } -> tensor<4x2x?xf32>
  %c0_5 = arith.constant 0 : index
  %dim_6 = tensor.dim %arg2, %c0_5 : tensor<?xi64>
  %10 = tensor.empty(%dim_6) : tensor<4x32x?xf16>
  %11 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg4 : tensor<?xi64>) outs(%10 : tensor<4x32x?xf16>) {
  ^bb0(%in: i64, %out: f16):
    %15 = arith.index_cast %in : i64 to index
    %c3 = arith.constant 3 : index
    %16 = tercet.check_index %15, %c3
    %17 = linalg.index 0 : index
    %18 = linalg.index 1 : index
    %19 = linalg.index 2 : index
    %c16 = arith.constant 16 : index
    %20 = arith.remui %19, %c16 : index
    %extracted = tensor.extract %arg3[%16, %17, %18, %20] : tensor<3x4x32x16xf16>
    linalg.yield %extracted : f16
  } -> tensor<4x32x?xf16>
  %cst_7 = arith.constant 0.000000e+00 : f32
  %12 = tensor.empty() : tensor<4x2x32xf32>
  %13 = linalg.fill ins(%cst_7 : f32) outs(%12 : tensor<4x2x32xf32>) -> tensor<4x2x32xf32>
  %14 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%9, %11 : tensor<4x2x?xf32>, tensor<4x32x?xf16>) outs(%13 : tensor<4x2x32xf32>) {
  ^bb0(%in: f32, %in_8: f16, %out: f32):
    %15 = arith.extf %in_8 : f16 to f32
    %16 = arith.mulf %in, %15 : f32
    %17 = arith.addf %out, %16 : f32
    linalg.yield %17 : f32
  } -> tensor<4x2x32xf32>
  return %14 : tensor<4x2x32xf32>
}
