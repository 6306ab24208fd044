// RUN: tercet-opt --tercet-shard %s | FileCheck %s

// A window of 3 over 5 results, as 3 on device 1 and 2 on device 0.
//      CHECK: %[[LEFT:.+]] = tensor.extract_slice %arg0[0] [5] [1]
//      CHECK: %[[FIRST:.+]] = linalg.generic {{.*}} ins(%[[LEFT]], %arg1 : {{.*}}tercet.device = 1
//      CHECK: %[[RIGHT:.+]] = tensor.extract_slice %arg0[3] [4] [1]
//      CHECK: %[[SECOND:.+]] = linalg.generic {{.*}} ins(%[[RIGHT]], %arg1 : {{.*}}tercet.device = 0
//      CHECK: %[[HALF:.+]] = tensor.insert_slice %[[FIRST]] into %{{.+}}[0] [3] [1]
//      CHECK: %[[WHOLE:.+]] = tensor.insert_slice %[[SECOND]] into %[[HALF]][3] [2] [1]
// CHECK-NEXT: return %[[WHOLE]]
func.func @main(%x: tensor<7xf32>, %w: tensor<3xf32>, %z: tensor<5xf32>) -> tensor<5xf32> {
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<7xf32>, tensor<3xf32>) outs(%z : tensor<5xf32>)
      attrs = {tercet.grid = [affine_map<(i) -> (i)>, array<i64: 2>, array<i64: 1, 0>]} {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<5xf32>
  return %y : tensor<5xf32>
}
