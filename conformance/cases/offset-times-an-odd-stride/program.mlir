func.func @main(%arg0: tensor<?xf32>, %arg1: index) -> (tensor<?xf32>, tensor<48xf32>) {
  %0 = arith.negf %arg0 : tensor<?xf32>
  %1 = affine.apply affine_map<()[s0] -> (s0 * 3)>()[%arg1]
  %extracted_slice = tensor.extract_slice %0[%1] [48] [1] : tensor<?xf32> to tensor<48xf32>
  %2 = arith.addf %extracted_slice, %extracted_slice : tensor<48xf32>
  return %0, %2 : tensor<?xf32>, tensor<48xf32>
}
