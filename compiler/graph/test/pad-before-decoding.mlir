// RUN: tercet-opt --tercet-pad-before-decoding --cse %s | FileCheck %s

#same = affine_map<(c, x) -> (c, x)>

// CHECK-LABEL: @zero_point
//       CHECK:   %[[ZERO:.+]] = arith.constant 3 : i8
//       CHECK:   %[[BYTES:.+]] = tensor.pad %arg0
//       CHECK:     tensor.yield %[[ZERO]]
//       CHECK:   linalg.generic {{.*}} ins(%[[BYTES]] : tensor<2x10xi8>)
func.func @zero_point(%image: tensor<2x8xi8>, %filters: tensor<4x2x3xf32>, %start: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %zero = arith.constant 0.0 : f32
  %three = arith.constant 3.0 : f32
  %empty = tensor.empty() : tensor<2x8xf32>
  %decoded = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%image : tensor<2x8xi8>) outs(%empty : tensor<2x8xf32>) {
  ^bb0(%byte: i8, %out: f32):
    %level = arith.uitofp %byte : i8 to f32
    %centred = arith.subf %level, %three : f32
    linalg.yield %centred : f32
  } -> tensor<2x8xf32>
  %padded = tensor.pad %decoded low[0, 1] high[0, 1] {
  ^bb0(%c: index, %x: index):
    tensor.yield %zero : f32
  } : tensor<2x8xf32> to tensor<2x10xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(f, x, c, k) -> (c, x + k)>, affine_map<(f, x, c, k) -> (f, c, k)>,
                                        affine_map<(f, x, c, k) -> (f, x)>],
                       iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%padded, %filters : tensor<2x10xf32>, tensor<4x2x3xf32>) outs(%start : tensor<4x8xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}
