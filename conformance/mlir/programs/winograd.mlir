func.func @main(%x: tensor<1x6x6x3xf32>, %w: tensor<2x3x3x3xf32>) -> tensor<1x4x4x2xf32> {
  %0 = tensor.empty() : tensor<4x4x3x2xf32>
  %filter = linalg.winograd_filter_transform fmr(F_2_3) ins(%w : tensor<2x3x3x3xf32>)
      outs(%0 : tensor<4x4x3x2xf32>) -> tensor<4x4x3x2xf32>
  %1 = tensor.empty() : tensor<4x4x2x2x1x3xf32>
  %input = linalg.winograd_input_transform fmr(F_2_3) ins(%x : tensor<1x6x6x3xf32>)
      outs(%1 : tensor<4x4x2x2x1x3xf32>) -> tensor<4x4x2x2x1x3xf32>
  %rhs = tensor.collapse_shape %filter [[0, 1], [2], [3]]
      : tensor<4x4x3x2xf32> into tensor<16x3x2xf32>
  %lhs = tensor.collapse_shape %input [[0, 1], [2, 3, 4], [5]]
      : tensor<4x4x2x2x1x3xf32> into tensor<16x4x3xf32>
  %2 = arith.constant dense<0.0> : tensor<16x4x2xf32>
  %product = linalg.batch_matmul ins(%lhs, %rhs : tensor<16x4x3xf32>, tensor<16x3x2xf32>)
      outs(%2 : tensor<16x4x2xf32>) -> tensor<16x4x2xf32>
  %tiles = tensor.expand_shape %product [[0, 1], [2, 3, 4], [5]] output_shape [4, 4, 2, 2, 1, 2]
      : tensor<16x4x2xf32> into tensor<4x4x2x2x1x2xf32>
  %3 = arith.constant dense<0.0> : tensor<1x4x4x2xf32>
  %y = linalg.winograd_output_transform fmr(F_2_3) ins(%tiles : tensor<4x4x2x2x1x2xf32>)
      outs(%3 : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}
