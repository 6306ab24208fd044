// RUN: tercet-opt --split-input-file --verify-diagnostics %s

func.func @f(%a: vector<2x1xf32>, %c: vector<2x8xf32>) {
  // expected-error @+1 {{takes 2 inputs}}
  %0 = tercet.tile #tercet_cpu.fma<8 x f32> (%a) into %c input_perms [[0, 1]]
      : (vector<2x1xf32>) into vector<2x8xf32>
  return
}

// -----

func.func @f(%a: vector<2x1xf32>, %b: vector<1x8xf32>, %c: vector<2x8xf32>) {
  // expected-error @+1 {{one permutation for each input}}
  %0 = tercet.tile #tercet_cpu.fma<8 x f32> (%a, %b) into %c input_perms [[0, 1]]
      : (vector<2x1xf32>, vector<1x8xf32>) into vector<2x8xf32>
  return
}

// -----

func.func @f(%a: vector<2x1xf32>, %b: vector<1x8xf32>, %c: vector<2x8xf32>) {
  // expected-error @+1 {{invalid permutation for input 1}}
  %0 = tercet.tile #tercet_cpu.fma<8 x f32> (%a, %b) into %c input_perms [[0, 1], [0, 2]]
      : (vector<2x1xf32>, vector<1x8xf32>) into vector<2x8xf32>
  return
}

// -----

func.func @f(%a: vector<2x1xf32>, %b: vector<3x8xf32>, %c: vector<2x8xf32>) {
  // expected-error @+1 {{needs operand 0 to be 'vector<2x3xf32>'}}
  %0 = tercet.tile #tercet_cpu.fma<8 x f32> (%a, %b) into %c input_perms [[0, 1], [0, 1]]
      : (vector<2x1xf32>, vector<3x8xf32>) into vector<2x8xf32>
  return
}

// -----

func.func @f(%a: vector<2x1xf32>, %b: vector<1x8xf16>, %c: vector<2x8xf32>) {
  // expected-error @+1 {{needs operand 1 to be 'vector<1x8xf32>'}}
  %0 = tercet.tile #tercet_cpu.fma<8 x f32> (%a, %b) into %c input_perms [[0, 1], [0, 1]]
      : (vector<2x1xf32>, vector<1x8xf16>) into vector<2x8xf32>
  return
}

// -----

func.func @f(%a: vector<2x1xf32>, %b: vector<1x12xf32>, %c: vector<2x12xf32>) {
  // expected-error @+1 {{not a whole number of instructions}}
  %0 = tercet.tile #tercet_cpu.fma<8 x f32> (%a, %b) into %c input_perms [[0, 1], [0, 1]]
      : (vector<2x1xf32>, vector<1x12xf32>) into vector<2x12xf32>
  return
}

// -----

func.func @f(%a: vector<2x4xf32>, %b: vector<4x8xf32>, %s: vector<1x8xf32>, %c: vector<2x8xf32>) {
  // expected-error @+1 {{needs operand 2 to be 'vector<8xf32>'}}
  %0 = tercet.tile #tercet_cpu.scaled_fma<8, 4> (%a, %b, %s) into %c input_perms [[0, 1], [0, 1], [0]]
      : (vector<2x4xf32>, vector<4x8xf32>, vector<1x8xf32>) into vector<2x8xf32>
  return
}

// -----

func.func @f(%a: vector<1x9xi32>, %b: vector<9x8xi32>, %c: vector<1x8xi32>) {
  // expected-error @+1 {{has no form 'bits'}}
  %0 = tercet.tile #tercet_cpu.dot<8, "bits"> (%a, %b) into %c input_perms [[0, 1], [0, 1]]
      : (vector<1x9xi32>, vector<9x8xi32>) into vector<1x8xi32>
  return
}

// -----

func.func @f(%a: vector<1x1xf32>, %b: vector<1x8xf32>, %c: vector<1x8xf32>) {
  // expected-error @+1 {{not a whole number of instructions}}
  %0 = tercet.tile #tercet_cpu.fma<0 x f32> (%a, %b) into %c input_perms [[0, 1], [0, 1]]
      : (vector<1x1xf32>, vector<1x8xf32>) into vector<1x8xf32>
  return
}
