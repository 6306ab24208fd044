// Gathers rows and multiplies them by a packed weight. An index may be out of range.
func.func @main(%table: tensor<?x4xf32>, %rows: tensor<?xi64>) -> tensor<?x3xf32> {
  %c0 = arith.constant 0 : index
  %count = tensor.dim %rows, %c0 : tensor<?xi64>
  %empty = tensor.empty(%count) : tensor<?x4xf32>
  %taken = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<?xi64>) outs(%empty : tensor<?x4xf32>) {
  ^bb0(%row: i64, %unused: f32):
    %i = arith.index_cast %row : i64 to index
    %j = linalg.index 1 : index
    %element = tensor.extract %table[%i, %j] : tensor<?x4xf32>
    linalg.yield %element : f32
  } -> tensor<?x4xf32>
  %w = arith.constant dense<[[1., 2., 3.], [4., 5., 6.], [7., 8., 9.], [10., 11., 12.]]> : tensor<4x3xf32>
  %zero = arith.constant 0.0 : f32
  %unset = tensor.empty(%count) : tensor<?x3xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%unset : tensor<?x3xf32>) -> tensor<?x3xf32>
  %y = linalg.matmul ins(%taken, %w : tensor<?x4xf32>, tensor<4x3xf32>) outs(%zeros : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
