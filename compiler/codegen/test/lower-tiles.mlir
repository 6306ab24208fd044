// RUN: tercet-opt --tercet-lower-tiles %s | FileCheck %s

// Two rows, two vectors and three steps of k, with the first input transposed.
//   CHECK-LABEL: @unroll
//         CHECK:   vector.extract_strided_slice %arg0 {offsets = [0, 0], sizes = [1, 1]
//         CHECK:   vector.fma {{.+}} : vector<1x8xf32>
//         CHECK:   vector.extract_strided_slice %arg0 {offsets = [1, 0], sizes = [1, 1]
//         CHECK:   vector.extract_strided_slice %arg1 {offsets = [1, 0], sizes = [1, 8]
// CHECK-COUNT-11:  vector.fma
//     CHECK-NOT:   vector.fma
func.func @unroll(%a: vector<3x2xf32>, %b: vector<3x16xf32>, %c: vector<2x16xf32>) -> vector<2x16xf32> {
  %0 = tercet.tile #tercet_cpu.fma<8 x f32> (%a, %b) into %c input_perms [[1, 0], [0, 1]]
      : (vector<3x2xf32>, vector<3x16xf32>) into vector<2x16xf32>
  return %0 : vector<2x16xf32>
}

// The same pass serves any descriptor: two rows, with the sums transposed.
// CHECK-LABEL: @scaled_on_both_sides
//       CHECK:   vector.transpose {{.+}} : vector<8x1xi32> to vector<1x8xi32>
//       CHECK:   arith.sitofp
//       CHECK:   vector.fma
//       CHECK:   vector.extract_strided_slice %arg1 {offsets = [1], sizes = [1]
//       CHECK:   vector.fma
//   CHECK-NOT:   vector.fma
func.func @scaled_on_both_sides(%sums: vector<8x2xi32>, %a_scales: vector<2xf32>,
    %b_scales: vector<8xf32>, %c: vector<2x8xf32>) -> vector<2x8xf32> {
  %0 = tercet.tile #tercet_cpu.rescale<8> (%sums, %a_scales, %b_scales) into %c
      input_perms [[1, 0], [0], [0]]
      : (vector<8x2xi32>, vector<2xf32>, vector<8xf32>) into vector<2x8xf32>
  return %0 : vector<2x8xf32>
}
