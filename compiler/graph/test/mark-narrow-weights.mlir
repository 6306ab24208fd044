// RUN: sed s/LAST/-64/ %s | tercet-opt --tercet-mark-narrow-weights | FileCheck %s
// RUN: sed s/LAST/65/ %s | tercet-opt --tercet-mark-narrow-weights | FileCheck %s --check-prefix=WIDE

//    CHECK: arith.extsi %{{[^ ]+}} {mostly_small, narrow} : i8 to i32
// WIDE-NOT: {{narrow|small}}
func.func @main(%x: tensor<2x2xi8>, %c: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %w = arith.constant dense<[[64, 0], [-3, LAST]]> : tensor<2x2xi8>
  %0 = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]}
      ins(%x, %w : tensor<2x2xi8>, tensor<2x2xi8>) outs(%c : tensor<2x2xi32>) {
  ^bb0(%p: i8, %q: i8, %sum: i32):
    %a = arith.extui %p : i8 to i32
    %b = arith.extsi %q : i8 to i32
    %product = arith.muli %a, %b : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  } -> tensor<2x2xi32>
  return %0 : tensor<2x2xi32>
}
