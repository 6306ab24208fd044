// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-fuse-elementwise --tercet-raise-kernels %s -o %t
// RUN: FileCheck %s < %t
// RUN: tercet-opt --tercet-decompose-kernels %t | FileCheck %s --check-prefix=PARTS --implicit-check-not=tercet.attention
// RUN: tercet-opt --tercet-decompose-kernels=contractions %t | FileCheck %s --check-prefix=PLAIN --implicit-check-not=tercet.contraction

// CHECK: tercet.attention causal score_rows [0] output_rows [0]
// CHECK:   tercet.contraction batch [] rows [0] columns [1] depth [2]
// CHECK:     math.exp
// CHECK:   tercet.rows rank 1
// CHECK:     arith.divf
// CHECK:   tercet.contraction batch [] rows [0] columns [1] depth [2]

// PARTS: tercet.contraction
// PARTS: tercet.rows
// PARTS: tercet.contraction

// PLAIN: tercet.reduction
// PLAIN: tercet.rows
// PLAIN: tercet.reduction
!q = tensor<?x16xf32>
!t = tensor<?x?xf32>
!r = tensor<?xf32>
#each = affine_map<(i, j) -> (i, j)>
func.func @attention(%q: !q, %k: tensor<16x?xf32>, %v: !q, %m: index, %n: index) -> !q {
  %zero = arith.constant 0.0 : f32
  %never = arith.constant 0xFF800000 : f32
  %empty = tensor.empty(%m, %n) : !t
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
  %scores = linalg.matmul ins(%q, %k : !q, tensor<16x?xf32>) outs(%zeros : !t) -> !t
  %powers = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%scores : !t) outs(%empty : !t) {
  ^bb0(%score: f32, %unused: f32):
    %query = linalg.index 0 : index
    %key = linalg.index 1 : index
    %isPast = arith.cmpi sle, %key, %query : index
    %masked = arith.select %isPast, %score, %never : f32
    %power = math.exp %masked : f32
    linalg.yield %power : f32
  } -> !t
  %row = tensor.empty(%m) : !r
  %start = linalg.fill ins(%zero : f32) outs(%row : !r) -> !r
  %sums = linalg.reduce { arith.addf } ins(%powers : !t) outs(%start : !r) dimensions = [1]
  %wide = linalg.broadcast ins(%sums : !r) outs(%empty : !t) dimensions = [1]
  %shares = linalg.div ins(%powers, %wide : !t, !t) outs(%empty : !t) -> !t
  %result = tensor.empty(%m) : !q
  %cleared = linalg.fill ins(%zero : f32) outs(%result : !q) -> !q
  %0 = linalg.matmul ins(%shares, %v : !t, !q) outs(%cleared : !q) -> !q
  return %0 : !q
}
