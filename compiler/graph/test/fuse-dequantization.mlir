// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics \
// RUN:   --tercet-fuse-dequantization --tercet-simplify %s | FileCheck %s

#all = affine_map<(n, o, i) -> (n, o, i)>
#block = affine_map<(n, o, i) -> (n, o)>

// Blocks that are dequantised and then reshaped, for two users.
//   CHECK-DAG: #[[$ELEMENTS:.+]] = affine_map<(d0, d1, d2) -> (d1, d2)>
//   CHECK-DAG: #[[$SCALES:.+]] = affine_map<(d0, d1, d2) -> (d1, d2 floordiv 32)>
// CHECK-LABEL: @blocks
//   CHECK-NOT:   tensor<8x64xf32>
//       CHECK:   %[[FLAT:.+]] = tensor.collapse_shape %arg1 {{.+}} into tensor<8x64xi4>
//       CHECK:   linalg.generic {{.+}} #[[$ELEMENTS]], #[[$SCALES]], {{.+}} ins(%arg0, %[[FLAT]], %arg2 :
//  CHECK-NEXT:   ^bb0
//  CHECK-NEXT:     arith.sitofp
//  CHECK-NEXT:     arith.mulf
//  CHECK-NEXT:     arith.mulf
//  CHECK-NEXT:     arith.addf
//       CHECK:   tensor.extract %arg1
//       CHECK:   tensor.extract %arg2
//  CHECK-NEXT:   arith.sitofp
//   CHECK-NOT:   linalg.generic
func.func @blocks(%a: tensor<?x64xf32>, %w: tensor<8x2x32xi4>, %s: tensor<8x2xf32>,
                  %c: tensor<?x8xf32>, %i: index) -> (tensor<?x8xf32>, f32) {
  %empty = tensor.empty() : tensor<8x2x32xf32>
  %blocks = linalg.generic {indexing_maps = [#all, #block, #all],
                            iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%w, %s : tensor<8x2x32xi4>, tensor<8x2xf32>) outs(%empty : tensor<8x2x32xf32>) {
  ^bb0(%element: i4, %scale: f32, %unused: f32):
    %value = arith.sitofp %element : i4 to f32
    %scaled = arith.mulf %value, %scale : f32
    linalg.yield %scaled : f32
  } -> tensor<8x2x32xf32>
  %b = tensor.collapse_shape %blocks [[0], [1, 2]] : tensor<8x2x32xf32> into tensor<8x64xf32>
  %product = linalg.matmul_transpose_b ins(%a, %b : tensor<?x64xf32>, tensor<8x64xf32>)
      outs(%c : tensor<?x8xf32>) -> tensor<?x8xf32>
  %one = tensor.extract %b[%i, %i] : tensor<8x64xf32>
  return %product, %one : tensor<?x8xf32>, f32
}

// Quantising would mean more to read, so it stays outside.
// CHECK-LABEL: @round_trip
//       CHECK:   %[[BYTES:.+]] = linalg.generic
//       CHECK:     arith.fptosi
//       CHECK:   linalg.generic {{.+}} ins(%arg1, %[[BYTES]] : tensor<4x4xf32>, tensor<4x4xi8>)
func.func @round_trip(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %empty = tensor.empty() : tensor<4x4xi8>
  %bytes = linalg.map { arith.fptosi } ins(%a : tensor<4x4xf32>) outs(%empty : tensor<4x4xi8>)
  %floats = linalg.map { arith.sitofp } ins(%bytes : tensor<4x4xi8>) outs(%a : tensor<4x4xf32>)
  %product = linalg.matmul ins(%floats, %b : tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%b : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %product : tensor<4x4xf32>
}
