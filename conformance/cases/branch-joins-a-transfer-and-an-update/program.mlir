func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>, %arg2: tensor<i32>, %arg3: tensor<i32>) -> tensor<2x2xf32> {
  %0 = tensor.empty() : tensor<2x2xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg1 : tensor<2x2xf32>, tensor<2x2xf32>) outs(%0 : tensor<2x2xf32>) attrs =  {tercet.device = [2, 0, 1, 2], tercet.shard = [2, 2]} {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %5 = arith.addf %in, %in_0 : f32
    linalg.yield %5 : f32
  } -> tensor<2x2xf32>
  %extracted = tensor.extract %arg2[] : tensor<i32>
  %2 = arith.index_cast %extracted : i32 to index
  %c0 = arith.constant 0 : index
  %3 = arith.cmpi sgt, %2, %c0 : index
  %4 = scf.if %3 -> (tensor<2x2xf32>) {
    %extracted_0 = tensor.extract %arg3[] : tensor<i32>
    %5 = arith.index_cast %extracted_0 : i32 to index
    %c0_1 = arith.constant 0 : index
    %6 = arith.cmpi sgt, %5, %c0_1 : index
    %7 = scf.if %6 -> (tensor<2x2xf32>) {
      scf.yield %1 : tensor<2x2xf32>
    } else {
      scf.yield %1 : tensor<2x2xf32>
    }
    %8 = tercet.transfer %7 to 0 : tensor<2x2xf32>
    scf.yield %8 : tensor<2x2xf32>
  } else {
    scf.yield %1 : tensor<2x2xf32>
  }
  return %4 : tensor<2x2xf32>
}
