// RUN: tercet-opt --split-input-file --verify-diagnostics %s

!t = tensor<4x4xf32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#c = affine_map<(m, n, k) -> (m, n)>
func.func @f(%x: !t) -> !t {
  // expected-error @below {{must start with a sum of products of two factors}}
  %0 = tercet.contraction batch [] rows [0] columns [1] depth [2] -> !t {
    %sums = linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%x, %x : !t, !t) outs(%x : !t) {
    ^bb0(%p: f32, %q: f32, %sum: f32):
      %term = arith.subf %p, %q : f32
      %next = arith.addf %sum, %term : f32
      linalg.yield %next : f32
    } -> !t
    tercet.results %sums : !t
  }
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#c = affine_map<(m, n, k) -> (m, n)>
func.func @f(%x: !t) -> !t {
  // expected-error @below {{gives its loops other roles than its product does}}
  %0 = tercet.contraction batch [0] rows [] columns [1] depth [2] -> !t {
    %sums = linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%x, %x : !t, !t) outs(%x : !t) {
    ^bb0(%p: f32, %q: f32, %sum: f32):
      %term = arith.mulf %p, %q : f32
      %next = arith.addf %sum, %term : f32
      linalg.yield %next : f32
    } -> !t
    tercet.results %sums : !t
  }
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#c = affine_map<(m, n, k) -> (m, n)>
func.func @f(%x: !t) -> !t {
  // expected-error @below {{needs an epilogue that is elementwise, and reads the sums once and in place}}
  %0 = tercet.contraction batch [] rows [0] columns [1] depth [2] -> !t {
    %sums = linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%x, %x : !t, !t) outs(%x : !t) {
    ^bb0(%p: f32, %q: f32, %sum: f32):
      %term = arith.mulf %p, %q : f32
      %next = arith.addf %sum, %term : f32
      linalg.yield %next : f32
    } -> !t
    %turned = linalg.generic {indexing_maps = [affine_map<(m, n) -> (n, m)>, affine_map<(m, n) -> (m, n)>], iterator_types = ["parallel", "parallel"]}
        ins(%sums : !t) outs(%x : !t) {
    ^bb0(%p: f32, %unused: f32):
      linalg.yield %p : f32
    } -> !t
    tercet.results %turned : !t
  }
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
func.func @f(%x: !t) -> !t {
  // expected-error @below {{must hold a reduction and at most an epilogue}}
  %0 = tercet.reduction -> !t {
    %turned = linalg.generic {indexing_maps = [affine_map<(m, n) -> (n, m)>, affine_map<(m, n) -> (m, n)>], iterator_types = ["parallel", "parallel"]}
        ins(%x : !t) outs(%x : !t) {
    ^bb0(%p: f32, %unused: f32):
      linalg.yield %p : f32
    } -> !t
    tercet.results %turned : !t
  }
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
func.func @f(%x: !t) -> !t {
  // expected-error @below {{may only pass rows from one generic to another}}
  %0 = tercet.rows rank 1 -> !t {
    %turned = linalg.generic {indexing_maps = [affine_map<(m, n) -> (n, m)>, affine_map<(m, n) -> (m, n)>], iterator_types = ["parallel", "parallel"]}
        ins(%x : !t) outs(%x : !t) {
    ^bb0(%p: f32, %unused: f32):
      linalg.yield %p : f32
    } -> !t
    %back = linalg.generic {indexing_maps = [affine_map<(m, n) -> (n, m)>, affine_map<(m, n) -> (m, n)>], iterator_types = ["parallel", "parallel"]}
        ins(%turned : !t) outs(%x : !t) {
    ^bb0(%p: f32, %unused: f32):
      linalg.yield %p : f32
    } -> !t
    tercet.results %back : !t
  }
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
func.func @f(%x: !t) -> !t {
  // expected-error @below {{must hold a contraction, rows and a contraction}}
  %0 = tercet.attention score_rows [0] output_rows [0] -> !t {
    %turned = linalg.generic {indexing_maps = [affine_map<(m, n) -> (n, m)>, affine_map<(m, n) -> (m, n)>], iterator_types = ["parallel", "parallel"]}
        ins(%x : !t) outs(%x : !t) {
    ^bb0(%p: f32, %unused: f32):
      linalg.yield %p : f32
    } -> !t
    tercet.results %turned : !t
  }
  return %0 : !t
}
