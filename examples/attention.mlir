// softmax(q k^T / 8) v, for any number of queries and keys.

#each = affine_map<(i, j) -> (i, j)>

func.func @main(
    %q: tensor<?x64xf32> {tercet.name = "q", tercet.dims = ["queries", ""]},
    %k: tensor<?x64xf32> {tercet.name = "k", tercet.dims = ["keys", ""]},
    %v: tensor<?x64xf32> {tercet.name = "v", tercet.dims = ["keys", ""]})
    -> (tensor<?x64xf32> {tercet.name = "y", tercet.dims = ["queries", ""]}) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.125 : f32
  %queries = tensor.dim %q, %c0 : tensor<?x64xf32>
  %keys = tensor.dim %k, %c0 : tensor<?x64xf32>

  %square = tensor.empty(%queries, %keys) : tensor<?x?xf32>
  %no_scores = linalg.fill ins(%zero : f32) outs(%square : tensor<?x?xf32>) -> tensor<?x?xf32>
  %scores = linalg.matmul
      indexing_maps = [affine_map<(i, j, d) -> (i, d)>,
                       affine_map<(i, j, d) -> (j, d)>,
                       affine_map<(i, j, d) -> (i, j)>]
      ins(%q, %k : tensor<?x64xf32>, tensor<?x64xf32>)
      outs(%no_scores : tensor<?x?xf32>) -> tensor<?x?xf32>
  %scaled = linalg.generic {indexing_maps = [#each, #each],
                            iterator_types = ["parallel", "parallel"]}
      ins(%scores : tensor<?x?xf32>) outs(%square : tensor<?x?xf32>) {
  ^bb0(%score: f32, %unused: f32):
    %product = arith.mulf %score, %scale : f32
    linalg.yield %product : f32
  } -> tensor<?x?xf32>
  %weights = linalg.softmax dimension(1)
      ins(%scaled : tensor<?x?xf32>) outs(%square : tensor<?x?xf32>) -> tensor<?x?xf32>

  %rows = tensor.empty(%queries) : tensor<?x64xf32>
  %no_rows = linalg.fill ins(%zero : f32) outs(%rows : tensor<?x64xf32>) -> tensor<?x64xf32>
  %y = linalg.matmul ins(%weights, %v : tensor<?x?xf32>, tensor<?x64xf32>)
                     outs(%no_rows : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}
