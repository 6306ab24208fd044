// RUN: sed 's/SCALE/0.5/; s/LOW/1/; s/SIZE/9/' %s | tercet-opt --tercet-pool-before-decoding | FileCheck %s
// A negative scale reverses the order, and a window of padding alone gives -infinity.
// RUN: sed 's/SCALE/-0.5/; s/LOW/1/; s/SIZE/9/' %s | tercet-opt --tercet-pool-before-decoding | FileCheck %s --check-prefix=KEPT
// RUN: sed 's/SCALE/0.5/; s/LOW/3/; s/SIZE/11/' %s | tercet-opt --tercet-pool-before-decoding | FileCheck %s --check-prefix=KEPT

// CHECK: tensor.pad %arg0
// CHECK: arith.maxui
// CHECK: arith.uitofp
//  KEPT: arith.maximumf

#same = affine_map<(x) -> (x)>
func.func @main(%image: tensor<8xi8>) -> tensor<7xf32> {
  %least = arith.constant 0xFF800000 : f32
  %scale = arith.constant SCALE : f32
  %empty = tensor.empty() : tensor<8xf32>
  %decoded = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%image : tensor<8xi8>) outs(%empty : tensor<8xf32>) {
  ^bb0(%byte: i8, %out: f32):
    %level = arith.uitofp %byte : i8 to f32
    %scaled = arith.mulf %level, %scale : f32
    linalg.yield %scaled : f32
  } -> tensor<8xf32>
  %padded = tensor.pad %decoded low[LOW] high[0] {
  ^bb0(%x: index):
    tensor.yield %least : f32
  } : tensor<8xf32> to tensor<SIZExf32>
  %window = tensor.empty() : tensor<3xf32>
  %result = tensor.empty() : tensor<7xf32>
  %start = linalg.fill ins(%least : f32) outs(%result : tensor<7xf32>) -> tensor<7xf32>
  %0 = linalg.generic {iterator_types = ["parallel", "reduction"],
      indexing_maps = [affine_map<(x, k) -> (x + k)>, affine_map<(x, k) -> (k)>, affine_map<(x, k) -> (x)>]}
      ins(%padded, %window : tensor<SIZExf32>, tensor<3xf32>) outs(%start : tensor<7xf32>) {
  ^bb0(%element: f32, %unused: f32, %most: f32):
    %next = arith.maximumf %most, %element : f32
    linalg.yield %next : f32
  } -> tensor<7xf32>
  return %0 : tensor<7xf32>
}
