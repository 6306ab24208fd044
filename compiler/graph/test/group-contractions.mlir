// RUN: tercet-opt --tercet-normalize-generics --tercet-group-contractions %s -o %t
// RUN: FileCheck %s --implicit-check-not=tensor.extract < %t
// RUN: tercet-opt --tercet-raise-kernels %t | FileCheck %s --check-prefix=RAISED

// y[row] = x[row] @ w[experts[row]].T. The indices are checked once for each
// row, and the product reads all of w.
// CHECK:       tercet.check_index
// CHECK:       iterator_types = ["parallel", "parallel", "reduction", "reduction"]
// CHECK-SAME:  tensor<?x32xf32>, tensor<4x16x32xf32>, tensor<?xi64>
// CHECK:         arith.minui
// CHECK:         arith.select
// RAISED: tercet.contraction batch [] rows [0] columns [1] depth [2] group 3
func.func @main(%x: tensor<?x32xf32>, %w: tensor<4x16x32xf32>, %experts: tensor<?xi64>,
                %sums: tensor<?x16xf32>) -> tensor<?x16xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %rows = tensor.dim %experts, %c0 : tensor<?xi64>
  %empty = tensor.empty(%rows) : tensor<?x16x32xf32>
  %matrices = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m)>, affine_map<(m, n, k) -> (m, n, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%experts : tensor<?xi64>) outs(%empty : tensor<?x16x32xf32>) {
  ^bb0(%expert: i64, %unused: f32):
    %given = arith.index_cast %expert : i64 to index
    %checked = tercet.check_index %given, %c4
    %n = linalg.index 1 : index
    %k = linalg.index 2 : index
    %element = tensor.extract %w[%checked, %n, %k] : tensor<4x16x32xf32>
    linalg.yield %element : f32
  } -> tensor<?x16x32xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (m, n, k)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %matrices : tensor<?x32xf32>, tensor<?x16x32xf32>) outs(%sums : tensor<?x16xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<?x16xf32>
  return %y : tensor<?x16xf32>
}
