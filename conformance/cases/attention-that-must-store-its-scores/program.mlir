func.func @main(%arg0: tensor<1x?x32xf32>, %arg1: tensor<1x?x32xf32>, %arg2: tensor<1x?x?xf32>, %arg3: tensor<i64>, %arg4: tensor<1x32x?xf32>) -> tensor<1x?x32xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %c1 = arith.constant 1 : index
  %dim = tensor.dim %arg0, %c1 : tensor<1x?x32xf32>
  %c1_0 = arith.constant 1 : index
  %dim_1 = tensor.dim %arg1, %c1_0 : tensor<1x?x32xf32>
  %0 = tensor.empty(%dim, %dim_1) : tensor<1x?x?xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x?x?xf32>) -> tensor<1x?x?xf32>
  %2 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<1x?x32xf32>, tensor<1x?x32xf32>) outs(%1 : tensor<1x?x?xf32>) {
  ^bb0(%in: f32, %in_32: f32, %out: f32):
    %22 = arith.mulf %in, %in_32 : f32
    %23 = arith.addf %out, %22 : f32
    linalg.yield %23 : f32
  } -> tensor<1x?x?xf32>
  %c1_2 = arith.constant 1 : index
  %dim_3 = tensor.dim %arg0, %c1_2 : tensor<1x?x32xf32>
  %c1_4 = arith.constant 1 : index
  %dim_5 = tensor.dim %arg1, %c1_4 : tensor<1x?x32xf32>
  %3 = tensor.empty(%dim_3, %dim_5) : tensor<1x?x?xf32>
  %4 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %arg2 : tensor<1x?x?xf32>, tensor<1x?x?xf32>) outs(%3 : tensor<1x?x?xf32>) {
  ^bb0(%in: f32, %in_32: f32, %out: f32):
    %22 = arith.addf %in, %in_32 : f32
    linalg.yield %22 : f32
  } -> tensor<1x?x?xf32>
  %c1_6 = arith.constant 1 : index
  %dim_7 = tensor.dim %arg0, %c1_6 : tensor<1x?x32xf32>
  %c1_8 = arith.constant 1 : index
  %dim_9 = tensor.dim %arg1, %c1_8 : tensor<1x?x32xf32>
  %5 = tensor.empty(%dim_7, %dim_9) : tensor<?x?xi1>
  %6 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<i64>) outs(%5 : tensor<?x?xi1>) {
  ^bb0(%in: i64, %out: i1):
    %22 = linalg.index 1 : index
    %23 = arith.index_cast %22 : index to i64
    %24 = linalg.index 0 : index
    %25 = arith.index_cast %24 : index to i64
    %26 = arith.addi %25, %in : i64
    %27 = arith.cmpi sgt, %23, %26 : i64
    %true = arith.constant true
    %28 = arith.xori %27, %true : i1
    linalg.yield %28 : i1
  } -> tensor<?x?xi1>
  %cst_10 = arith.constant 0xFF800000 : f32
  %c1_11 = arith.constant 1 : index
  %dim_12 = tensor.dim %arg0, %c1_11 : tensor<1x?x32xf32>
  %c1_13 = arith.constant 1 : index
  %dim_14 = tensor.dim %arg1, %c1_13 : tensor<1x?x32xf32>
  %7 = tensor.empty(%dim_12, %dim_14) : tensor<1x?x?xf32>
  %8 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4, %6 : tensor<1x?x?xf32>, tensor<?x?xi1>) outs(%7 : tensor<1x?x?xf32>) {
  ^bb0(%in: f32, %in_32: i1, %out: f32):
    %22 = arith.select %in_32, %in, %cst_10 : f32
    linalg.yield %22 : f32
  } -> tensor<1x?x?xf32>
  %cst_15 = arith.constant 0xFF800000 : f32
  %c1_16 = arith.constant 1 : index
  %dim_17 = tensor.dim %arg0, %c1_16 : tensor<1x?x32xf32>
  %9 = tensor.empty(%dim_17) : tensor<1x?xf32>
  %10 = linalg.fill ins(%cst_15 : f32) outs(%9 : tensor<1x?xf32>) -> tensor<1x?xf32>
  %11 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%8 : tensor<1x?x?xf32>) outs(%10 : tensor<1x?xf32>) {
  ^bb0(%in: f32, %out: f32):
    %22 = arith.maximumf %in, %out : f32
    linalg.yield %22 : f32
  } -> tensor<1x?xf32>
  %c1_18 = arith.constant 1 : index
  %dim_19 = tensor.dim %arg0, %c1_18 : tensor<1x?x32xf32>
  %c1_20 = arith.constant 1 : index
  %dim_21 = tensor.dim %arg1, %c1_20 : tensor<1x?x32xf32>
  %12 = tensor.empty(%dim_19, %dim_21) : tensor<1x?x?xf32>
  %13 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8, %11 : tensor<1x?x?xf32>, tensor<1x?xf32>) outs(%12 : tensor<1x?x?xf32>) {
  ^bb0(%in: f32, %in_32: f32, %out: f32):
    %22 = arith.subf %in, %in_32 : f32
    %23 = math.exp %22 : f32
    linalg.yield %23 : f32
  } -> tensor<1x?x?xf32>
  %cst_22 = arith.constant 0.000000e+00 : f32
  %c1_23 = arith.constant 1 : index
  %dim_24 = tensor.dim %arg0, %c1_23 : tensor<1x?x32xf32>
  %14 = tensor.empty(%dim_24) : tensor<1x?xf32>
  %15 = linalg.fill ins(%cst_22 : f32) outs(%14 : tensor<1x?xf32>) -> tensor<1x?xf32>
  %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%13 : tensor<1x?x?xf32>) outs(%15 : tensor<1x?xf32>) {
  ^bb0(%in: f32, %out: f32):
    %22 = arith.addf %in, %out : f32
    linalg.yield %22 : f32
  } -> tensor<1x?xf32>
  %c1_25 = arith.constant 1 : index
  %dim_26 = tensor.dim %arg0, %c1_25 : tensor<1x?x32xf32>
  %c1_27 = arith.constant 1 : index
  %dim_28 = tensor.dim %arg1, %c1_27 : tensor<1x?x32xf32>
  %17 = tensor.empty(%dim_26, %dim_28) : tensor<1x?x?xf32>
  %18 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13, %16 : tensor<1x?x?xf32>, tensor<1x?xf32>) outs(%17 : tensor<1x?x?xf32>) {
  ^bb0(%in: f32, %in_32: f32, %out: f32):
    %22 = arith.divf %in, %in_32 : f32
    linalg.yield %22 : f32
  } -> tensor<1x?x?xf32>
  %cst_29 = arith.constant 0.000000e+00 : f32
  %c1_30 = arith.constant 1 : index
  %dim_31 = tensor.dim %arg0, %c1_30 : tensor<1x?x32xf32>
  %19 = tensor.empty(%dim_31) : tensor<1x?x32xf32>
  %20 = linalg.fill ins(%cst_29 : f32) outs(%19 : tensor<1x?x32xf32>) -> tensor<1x?x32xf32>
  %21 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%18, %arg4 : tensor<1x?x?xf32>, tensor<1x32x?xf32>) outs(%20 : tensor<1x?x32xf32>) {
  ^bb0(%in: f32, %in_32: f32, %out: f32):
    %22 = arith.mulf %in, %in_32 : f32
    %23 = arith.addf %out, %22 : f32
    linalg.yield %23 : f32
  } -> tensor<1x?x32xf32>
  return %21 : tensor<1x?x32xf32>
}
