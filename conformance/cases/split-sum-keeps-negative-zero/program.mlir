func.func @main(%arg0: tensor<?xf32>, %arg1: tensor<f32>) -> tensor<f32> {
  %reduced = linalg.reduce { arith.addf } ins(%arg0 : tensor<?xf32>) outs(%arg1 : tensor<f32>) dimensions = [0] 
  return %reduced : tensor<f32>
}
