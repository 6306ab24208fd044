// RUN: tercet-opt --tercet-lower-to-generics --tercet-simplify --tercet-read-slices-in-place %s | FileCheck %s

//       CHECK: #[[FLAT:.+]] = affine_map<(d0, d1, d2) -> (d2 * 8 + d1)>
// CHECK-LABEL: @first_rows
//       CHECK:   %[[CACHE:.+]] = tensor.collapse_shape %arg1 {{.*}} into tensor<?xf32>
//       CHECK:   linalg.generic {indexing_maps = [#{{.+}}, #[[FLAT]], {{.*}} ins(%arg0, %[[CACHE]] :
func.func @first_rows(%shares: tensor<3x?xf32>, %cache: tensor<?x8xf32>, %start: tensor<3x8xf32>,
                      %length: index) -> tensor<3x8xf32> {
  %filled = tensor.extract_slice %cache[0, 0] [%length, 8] [1, 1] : tensor<?x8xf32> to tensor<?x8xf32>
  %0 = linalg.matmul ins(%shares, %filled : tensor<3x?xf32>, tensor<?x8xf32>)
      outs(%start : tensor<3x8xf32>) -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}
