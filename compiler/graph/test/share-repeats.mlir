// RUN: tercet-opt --tercet-share-repeats --tercet-simplify --tercet-fuse-elementwise %s | FileCheck %s

//   CHECK-DAG: #[[Q:.+]] = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
//   CHECK-DAG: #[[K:.+]] = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
// CHECK-LABEL: @three_queries_for_each_key
//       CHECK:   %[[GROUPS:.+]] = tensor.expand_shape %arg0 {{.*}} into tensor<2x3x8xf32>
//       CHECK:   %[[SCORES:.+]] = linalg.generic {indexing_maps = [#[[Q]], #[[K]],
//  CHECK-SAME:     ins(%[[GROUPS]], %arg1 :
//       CHECK:   %[[NEXT:.+]] = linalg.generic {{.*}} ins(%[[SCORES]] : tensor<2x3x5xf32>)
//       CHECK:   tensor.collapse_shape %[[NEXT]]
func.func @three_queries_for_each_key(%q: tensor<6x8xf32>, %k: tensor<2x5x8xf32>,
                                      %start: tensor<6x5xf32>) -> tensor<6x5xf32> {
  %empty = tensor.empty() : tensor<2x3x5x8xf32>
  %copies = linalg.generic {indexing_maps = [affine_map<(g, r, n, k) -> (g, n, k)>,
                                             affine_map<(g, r, n, k) -> (g, r, n, k)>],
                            iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%k : tensor<2x5x8xf32>) outs(%empty : tensor<2x3x5x8xf32>) {
  ^bb0(%x: f32, %unused: f32):
    linalg.yield %x : f32
  } -> tensor<2x3x5x8xf32>
  %keys = tensor.collapse_shape %copies [[0, 1], [2], [3]] : tensor<2x3x5x8xf32> into tensor<6x5x8xf32>
  %scores = linalg.generic {indexing_maps = [affine_map<(h, n, k) -> (h, k)>, affine_map<(h, n, k) -> (h, n, k)>,
                                             affine_map<(h, n, k) -> (h, n)>],
                            iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%q, %keys : tensor<6x8xf32>, tensor<6x5x8xf32>) outs(%start : tensor<6x5xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %more = arith.addf %sum, %product : f32
    linalg.yield %more : f32
  } -> tensor<6x5xf32>
  %result = tensor.empty() : tensor<6x5xf32>
  %powers = linalg.generic {indexing_maps = [affine_map<(h, n) -> (h, n)>, affine_map<(h, n) -> (h, n)>],
                            iterator_types = ["parallel", "parallel"]}
      ins(%scores : tensor<6x5xf32>) outs(%result : tensor<6x5xf32>) {
  ^bb0(%x: f32, %unused: f32):
    %power = math.exp %x : f32
    linalg.yield %power : f32
  } -> tensor<6x5xf32>
  return %powers : tensor<6x5xf32>
}
