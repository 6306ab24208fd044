// RUN: tercet-opt --tercet-move-channels-last --canonicalize %s | FileCheck %s

// One transpose goes in and one comes out; there is none in between.
// CHECK-LABEL: @two_convolutions
//       CHECK:   linalg.transpose {{.+}} permutation = [0, 2, 3, 1]
//   CHECK-NOT:   linalg.transpose
//       CHECK:   tensor.pad {{.+}} low[0, 1, 1, 0]
//   CHECK-NOT:   linalg.transpose
//       CHECK:   linalg.generic {{.+}} ins({{.+}} : tensor<2x9x9x4xf32>, tensor<4x4x3x3xf32>)
//       CHECK:   %[[OUT:.+]] = linalg.transpose {{.+}} permutation = [0, 3, 1, 2]
//       CHECK:   return %[[OUT]]
!image = tensor<2x4x9x9xf32>
!map = tensor<2x4x7x7xf32>
!filter = tensor<4x4x3x3xf32>
func.func @two_convolutions(%x: !image, %w: !filter, %zero: f32) -> !map {
  %empty = tensor.empty() : !map
  %start = linalg.fill ins(%zero : f32) outs(%empty : !map) -> !map
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : !image, !filter) outs(%start : !map) -> !map
  %1 = linalg.abs ins(%0 : !map) outs(%empty : !map) -> !map
  %2 = tensor.pad %1 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %h: index, %v: index):
    tensor.yield %zero : f32
  } : !map to !image
  %3 = linalg.conv_2d_nchw_fchw ins(%2, %w : !image, !filter) outs(%start : !map) -> !map
  return %3 : !map
}
