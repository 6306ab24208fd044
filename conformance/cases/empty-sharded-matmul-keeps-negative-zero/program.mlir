func.func @main(%arg0: tensor<2x2x32xf32>, %arg1: tensor<2x?x32xf32>, %arg2: tensor<i64>, %arg3: tensor<2x32x?xf32>, %arg4: tensor<2x2x32xf32>) -> tensor<2x2x32xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %c1 = arith.constant 1 : index
  %dim = tensor.dim %arg1, %c1 : tensor<2x?x32xf32>
  %0 = tensor.empty(%dim) : tensor<2x2x?xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x2x?xf32>) -> tensor<2x2x?xf32>
  %2 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<2x2x32xf32>, tensor<2x?x32xf32>) outs(%1 : tensor<2x2x?xf32>) attrs =  {tercet.device = [0, 1], tercet.shard = [1, 1, 2, 1]} {
  ^bb0(%in: f32, %in_11: f32, %out: f32):
    %18 = arith.mulf %in, %in_11 : f32
    %19 = arith.addf %out, %18 : f32
    linalg.yield %19 : f32
  } -> tensor<2x2x?xf32>
  %c1_0 = arith.constant 1 : index
  %dim_1 = tensor.dim %arg1, %c1_0 : tensor<2x?x32xf32>
  %3 = tensor.empty(%dim_1) : tensor<2x?xi1>
  %4 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<i64>) outs(%3 : tensor<2x?xi1>) {
  ^bb0(%in: i64, %out: i1):
    %18 = linalg.index 1 : index
    %19 = arith.index_cast %18 : index to i64
    %20 = linalg.index 0 : index
    %21 = arith.index_cast %20 : index to i64
    %c0_i64 = arith.constant 0 : i64
    %22 = arith.addi %21, %c0_i64 : i64
    %23 = arith.cmpi sgt, %19, %22 : i64
    %true = arith.constant true
    %24 = arith.xori %23, %true : i1
    linalg.yield %24 : i1
  } -> tensor<2x?xi1>
  %cst_2 = arith.constant 0xFF800000 : f32
  %c1_3 = arith.constant 1 : index
  %dim_4 = tensor.dim %arg1, %c1_3 : tensor<2x?x32xf32>
  %5 = tensor.empty(%dim_4) : tensor<2x2x?xf32>
  %6 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %4 : tensor<2x2x?xf32>, tensor<2x?xi1>) outs(%5 : tensor<2x2x?xf32>) {
  ^bb0(%in: f32, %in_11: i1, %out: f32):
    %18 = arith.select %in_11, %in, %cst_2 : f32
    linalg.yield %18 : f32
  } -> tensor<2x2x?xf32>
  %cst_5 = arith.constant 0xFF800000 : f32
  %7 = tensor.empty() : tensor<2x2xf32>
  %8 = linalg.fill ins(%cst_5 : f32) outs(%7 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %9 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%6 : tensor<2x2x?xf32>) outs(%8 : tensor<2x2xf32>) attrs =  {tercet.device = [0, 1], tercet.shard = [1, 1, 2]} {
  ^bb0(%in: f32, %out: f32):
    %18 = arith.maximumf %in, %out : f32
    linalg.yield %18 : f32
  } -> tensor<2x2xf32>
  %c1_6 = arith.constant 1 : index
  %dim_7 = tensor.dim %arg1, %c1_6 : tensor<2x?x32xf32>
  %10 = tensor.empty(%dim_7) : tensor<2x2x?xf32>
  %11 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6, %9 : tensor<2x2x?xf32>, tensor<2x2xf32>) outs(%10 : tensor<2x2x?xf32>) {
  ^bb0(%in: f32, %in_11: f32, %out: f32):
    %18 = arith.subf %in, %in_11 : f32
    %19 = math.exp %18 : f32
    linalg.yield %19 : f32
  } -> tensor<2x2x?xf32>
  %cst_8 = arith.constant 0.000000e+00 : f32
  %12 = tensor.empty() : tensor<2x2xf32>
  %13 = linalg.fill ins(%cst_8 : f32) outs(%12 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %14 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%11 : tensor<2x2x?xf32>) outs(%13 : tensor<2x2xf32>) attrs =  {tercet.device = [1, 0], tercet.shard = [2, 1, 1]} {
  ^bb0(%in: f32, %out: f32):
    %18 = arith.addf %in, %out : f32
    linalg.yield %18 : f32
  } -> tensor<2x2xf32>
  %c1_9 = arith.constant 1 : index
  %dim_10 = tensor.dim %arg1, %c1_9 : tensor<2x?x32xf32>
  %15 = tensor.empty(%dim_10) : tensor<2x2x?xf32>
  %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11, %14 : tensor<2x2x?xf32>, tensor<2x2xf32>) outs(%15 : tensor<2x2x?xf32>) {
  ^bb0(%in: f32, %in_11: f32, %out: f32):
    %18 = arith.divf %in, %in_11 : f32
    linalg.yield %18 : f32
  } -> tensor<2x2x?xf32>
  %17 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%16, %arg3 : tensor<2x2x?xf32>, tensor<2x32x?xf32>) outs(%arg4 : tensor<2x2x32xf32>) attrs =  {tercet.device = [1, 0], tercet.shard = [1, 1, 1, 2]} {
  ^bb0(%in: f32, %in_11: f32, %out: f32):
    %18 = arith.mulf %in, %in_11 : f32
    %19 = arith.addf %out, %18 : f32
    linalg.yield %19 : f32
  } -> tensor<2x2x32xf32>
  return %17 : tensor<2x2x32xf32>
}
