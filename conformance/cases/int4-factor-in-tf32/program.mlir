func.func @main(%arg0: tensor<?x?xi8>, %arg1: tensor<?x?xi4>, %arg2: tensor<f32>, %arg3: tensor<?x1xbf16>, %arg4: tensor<?xf32>) -> (tensor<?x1xf32>, tensor<?x?xi8>) {
  %c0 = arith.constant 0 : index
  %dim = tensor.dim %arg0, %c0 : tensor<?x?xi8>
  %c1 = arith.constant 1 : index
  %dim_0 = tensor.dim %arg0, %c1 : tensor<?x?xi8>
  %0 = tensor.empty(%dim, %dim_0) : tensor<?x?xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg1, %arg2 : tensor<?x?xi4>, tensor<f32>) outs(%0 : tensor<?x?xf32>) {
  ^bb0(%in: i4, %in_5: f32, %out: f32):
    %7 = arith.uitofp %in : i4 to f32
    %8 = arith.mulf %7, %in_5 : f32
    linalg.yield %8 : f32
  } -> tensor<?x?xf32>
  %c1_1 = arith.constant 1 : index
  %dim_2 = tensor.dim %arg0, %c1_1 : tensor<?x?xi8>
  %2 = tensor.empty(%dim_2) : tensor<?x1xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0 floordiv 512)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg3, %arg4 : tensor<?x1xbf16>, tensor<?xf32>) outs(%2 : tensor<?x1xf32>) {
  ^bb0(%in: bf16, %in_5: f32, %out: f32):
    %7 = arith.extf %in : bf16 to f32
    %8 = arith.mulf %7, %in_5 : f32
    linalg.yield %8 : f32
  } -> tensor<?x1xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %c0_3 = arith.constant 0 : index
  %dim_4 = tensor.dim %arg0, %c0_3 : tensor<?x?xi8>
  %4 = tensor.empty(%dim_4) : tensor<?x1xf32>
  %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<?x1xf32>) -> tensor<?x1xf32>
  %6 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d2)>], iterator_types = ["parallel", "reduction", "parallel"]} ins(%1, %3 : tensor<?x?xf32>, tensor<?x1xf32>) outs(%5 : tensor<?x1xf32>) {
  ^bb0(%in: f32, %in_5: f32, %out: f32):
    %7 = arith.mulf %in, %in_5 : f32
    %8 = arith.addf %out, %7 : f32
    linalg.yield %8 : f32
  } -> tensor<?x1xf32>
  return %6, %arg0 : tensor<?x1xf32>, tensor<?x?xi8>
}
