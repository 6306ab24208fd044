// RUN: tercet-opt --tercet-mark-moderate-scales %s | FileCheck %s

#element = affine_map<(m, n, k) -> (n, k)>
#scale = affine_map<(m, n, k) -> (n)>

// CHECK-LABEL: @scaled
//       CHECK:   arith.mulf %{{[^ ]+}}, %{{[^ ]+}} {moderate} : f32
//       CHECK:   arith.mulf %{{[^ ]+}}, %{{[^ ]+}} : f32
//       CHECK:   arith.mulf %{{[^ ]+}}, %{{[^ ]+}} : f32
func.func @scaled(%x: tensor<2x8xi8>, %w: tensor<2x8xi8>, %c: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %small = arith.constant dense<[0.5, -3.0]> : tensor<2xf32>
  %huge = arith.constant dense<[1.0, -1.0e38]> : tensor<2xf32>
  %0 = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (m)>,
                       #element, #scale, affine_map<(m, n, k) -> (m, n)>]}
      ins(%x, %small, %w, %huge : tensor<2x8xi8>, tensor<2xf32>, tensor<2x8xi8>, tensor<2xf32>)
      outs(%c : tensor<2x2xf32>) {
  ^bb0(%p: i8, %s: f32, %q: i8, %t: f32, %sum: f32):
    %1 = arith.sitofp %p : i8 to f32
    %2 = arith.sitofp %q : i8 to f32
    %a = arith.mulf %1, %s : f32
    %b = arith.mulf %2, %t : f32
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
