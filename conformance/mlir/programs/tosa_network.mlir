func.func @main(%x: tensor<?x6x6x2xf32>, %w: tensor<4x3x3x2xf32>, %bias: tensor<4xf32>)
    -> (tensor<?x16xf32>, tensor<?x1xf32>) {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %features = tosa.conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>,
       stride = array<i64: 1, 1>}
      : (tensor<?x6x6x2xf32>, tensor<4x3x3x2xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<?x4x4x4xf32>
  %clamped = tosa.clamp %features {min_val = 0.0 : f32, max_val = 6.0 : f32}
      : (tensor<?x4x4x4xf32>) -> tensor<?x4x4x4xf32>
  %pooled = tosa.max_pool2d %clamped
      {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<?x4x4x4xf32>) -> tensor<?x2x2x4xf32>
  %shape = tosa.const_shape {values = dense<[-1, 16]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %pooled, %shape : (tensor<?x2x2x4xf32>, !tosa.shape<2>) -> tensor<?x16xf32>
  %sums = tosa.reduce_sum %flat {axis = 1 : i32} : (tensor<?x16xf32>) -> tensor<?x1xf32>
  return %flat, %sums : tensor<?x16xf32>, tensor<?x1xf32>
}
