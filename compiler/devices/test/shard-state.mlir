// RUN: tercet-opt --tercet-shard %s | FileCheck %s

// The argument comes in two shards of columns. The loop carries each, and the
// result wants shards of rows, so both devices exchange halves.
//      CHECK: %[[LEFT:.+]] = tercet.shard 0 of %arg0
//      CHECK: %[[RIGHT:.+]] = tercet.shard 1 of %arg0
//      CHECK: scf.for {{.*}} iter_args(%[[X:.+]] = %[[LEFT]], %[[Y:.+]] = %[[RIGHT]])
//      CHECK:   linalg.generic {{.*}} outs(%[[X]] : tensor<4x3xf32>) {{.*}}tercet.device = 0
//      CHECK:   linalg.generic {{.*}} outs(%[[Y]] : tensor<4x3xf32>) {{.*}}tercet.device = 1
//      CHECK: tercet.collective "all-to-all" {{.*}} -> (tensor<2x2x3xf32>, tensor<2x2x3xf32>)
//      CHECK: %[[ROWS:.+]] = tercet.join_shards {{.*}} in [2, 1] on [0, 1]
// CHECK-NEXT: return %[[ROWS]]
func.func @main(
    %x: tensor<4x6xf32> {tercet.shard = array<i64: 1, 2>, tercet.device = array<i64: 0, 1>},
    %n: index)
    -> (tensor<4x6xf32> {tercet.shard = array<i64: 2, 1>, tercet.device = array<i64: 0, 1>}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> tensor<4x6xf32> {
    %next = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                            iterator_types = ["parallel", "parallel"]}
        outs(%state : tensor<4x6xf32>) {
    ^bb0(%old: f32):
      %new = arith.addf %old, %old : f32
      linalg.yield %new : f32
    } -> tensor<4x6xf32>
    scf.yield %next : tensor<4x6xf32>
  }
  return %y : tensor<4x6xf32>
}
