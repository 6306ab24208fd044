func.func @main(%x: tensor<?x?xf32>, %w: tensor<?x5xf32>) -> (tensor<?x5xf32>, tensor<5xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%rows) : tensor<?x5xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x5xf32>) -> tensor<?x5xf32>
  %logits = linalg.matmul ins(%x, %w : tensor<?x?xf32>, tensor<?x5xf32>)
      outs(%zeros : tensor<?x5xf32>) -> tensor<?x5xf32>
  %softmax = linalg.softmax dimension(1) ins(%logits : tensor<?x5xf32>)
      outs(%empty : tensor<?x5xf32>) -> tensor<?x5xf32>
  %start = arith.constant dense<0.0> : tensor<5xf32>
  %sums = linalg.reduce { arith.addf } ins(%logits : tensor<?x5xf32>)
      outs(%start : tensor<5xf32>) dimensions = [0]
  return %softmax, %sums : tensor<?x5xf32>, tensor<5xf32>
}
