// RUN: tercet-opt --split-input-file --verify-diagnostics %s

func.func @f(%u: tensor<2x4xf16>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{updates of the destination's element type}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<2x4xf16> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<4x2x1xi64>) {
  // expected-error @+1 {{batch_dims to be dimensions of the updates, in increasing order}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [1, 0] index_dims [0] update_dims [-1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<4x2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{batch_dims to be dimensions of the updates}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [2] index_dims [0] update_dims [-1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x2xi64>) {
  // expected-error @+1 {{index_dims to be distinct dimensions}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0, 0] update_dims [-1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x2xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{index_dims to be distinct dimensions}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [2] update_dims [-1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{one entry of update_dims for each dimension}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{update_dims to be -1 or distinct dimensions}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{update_dims to be -1 or distinct dimensions}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-2, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{for dimension 1, which is not a batch dimension}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1, -1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{steps batch dimension 0 along one of index_dims}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [0, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{needs indices of rank 2}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<2x?xi64>) {
  // expected-error @+1 {{the last size of the indices to be 1}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<2x?xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x4xf32>, %d: tensor<8x4xf32>, %i: tensor<3x1xi64>) {
  // expected-error @+1 {{has 3 indices for 2 updates}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<2x4xf32> into tensor<8x4xf32>[tensor<3x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2x5xf32>, %d: tensor<8x4xf32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{updates of size 5 for dimension 1 of the destination, whose size is 4}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<2x5xf32> into tensor<8x4xf32>[tensor<2x1xi64>]
  return
}

// -----

func.func @f(%u: tensor<2xi32>, %d: tensor<8xi32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{a combiner with two arguments of type 'i32'}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1]
      : tensor<2xi32> into tensor<8xi32>[tensor<2x1xi64>] {
  ^bb0(%old: f32, %new: f32):
    tercet.yield %new : f32
  }
  return
}

// -----

func.func @f(%u: tensor<2xi32>, %d: tensor<8xi32>, %i: tensor<2x1xi64>) {
  // expected-error @+1 {{ends with a tercet.yield of 'i32'}}
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1]
      : tensor<2xi32> into tensor<8xi32>[tensor<2x1xi64>] {
  ^bb0(%old: i32, %new: i32):
    %less = arith.cmpi slt, %old, %new : i32
    tercet.yield %less : i1
  }
  return
}

// -----

func.func @f(%u: tensor<2xi32>, %d: tensor<8xi32>, %i: tensor<2x1xi64>) {
  %0 = tercet.scatter %u into %d[%i] batch_dims [0] index_dims [0] update_dims [-1]
      : tensor<2xi32> into tensor<8xi32>[tensor<2x1xi64>] {
  ^bb0(%old: i32, %new: i32):
    %less = arith.cmpi slt, %old, %new : i32
    // expected-error @+1 {{cannot be in a combiner}}
    tercet.require %less, "not in order"
    tercet.yield %new : i32
  }
  return
}
