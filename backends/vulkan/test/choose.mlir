// RUN: tercet-opt --tercet-lower-to-generics --tercet-normalize-generics --tercet-fuse-elementwise \
// RUN:   --tercet-raise-kernels --tercet-form-dispatches %s -o %t
// RUN: tercet-opt --tercet-choose='target=vulkan profile=portable' %t | FileCheck %s
// RUN: tercet-opt --tercet-choose='target=vulkan profile=subgroupSize=32,cooperativeMatrix=f16:16x16x16' %t \
// RUN:   | FileCheck %s --check-prefix=MATRICES

// CHECK: @k0_attention_Dx16({{.+}}tercet.configuration = "attention mask=causal scores=by-size limit=4194304 | fma tile=64,128 thin=0 | rows | fma tile=64 thin=0"
// CHECK: @k1_contraction_Dx256({{.+}}tercet.configuration = "fma tile=64,128 thin=0"
// CHECK: @k2_elementwise_96x64({{.+}}tercet.configuration = "points"
// CHECK: @k3_reduction_96({{.+}}tercet.configuration = "columns"

// MATRICES: @k1_contraction_Dx256({{.+}}tercet.configuration = "cooperative matrix=0 repeats=2,4 thin=0"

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

func.func @matmul(%x: tensor<?x128xf16>, %y: tensor<?x256xf32>) -> tensor<?x256xf32> {
  %w = arith.constant dense_resource<w> : tensor<128x256xf16>
  %0 = linalg.matmul ins(%x, %w : tensor<?x128xf16>, tensor<128x256xf16>) outs(%y : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %0 : tensor<?x256xf32>
}

func.func @transpose(%x: tensor<64x96xf32>) -> tensor<96x64xf32> {
  %empty = tensor.empty() : tensor<96x64xf32>
  %0 = linalg.transpose ins(%x : tensor<64x96xf32>) outs(%empty : tensor<96x64xf32>) permutation = [1, 0]
  return %0 : tensor<96x64xf32>
}

func.func @column_sums(%x: tensor<?x96xf32>, %start: tensor<96xf32>) -> tensor<96xf32> {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<?x96xf32>) outs(%start : tensor<96xf32>) dimensions = [0]
  return %0 : tensor<96xf32>
}
