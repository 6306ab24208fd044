// RUN: tercet-opt --tercet-drop-unit-dims --tercet-normalize-generics --mlir-print-local-scope %s | FileCheck %s

// CHECK-LABEL: @column_sums
//       CHECK:   linalg.generic
//  CHECK-SAME:     [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0)>]
//  CHECK-SAME:     ["parallel", "reduction"]
//  CHECK-SAME:     ins(%{{.+}} : tensor<5x7xf32>) outs(%{{.+}} : tensor<7xf32>)
//       CHECK:     arith.mulf %{{.+}}, %arg1
func.func @column_sums(%x: tensor<5x7xf32>, %scale: f32, %start: tensor<1x7xf32>) -> tensor<1x7xf32> {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>, affine_map<(i, j) -> (0, j)>],
      iterator_types = ["reduction", "parallel"]}
      ins(%x, %scale : tensor<5x7xf32>, f32) outs(%start : tensor<1x7xf32>) {
  ^bb0(%a: f32, %s: f32, %sum: f32):
    %1 = arith.mulf %a, %s : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  } -> tensor<1x7xf32>
  return %0 : tensor<1x7xf32>
}

// CHECK-LABEL: @reads_its_result
//       CHECK:   %[[EMPTY:.+]] = tensor.empty()
//       CHECK:   linalg.generic {{.+}} ins(%arg0 : tensor<4xf32>) outs(%[[EMPTY]] :
func.func @reads_its_result(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32):
    %1 = arith.negf %a : f32
    linalg.yield %1 : f32
  } -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
