// RUN: tercet-opt --tercet-hopper-lower-layouts %s | FileCheck %s

#rows = #tercet_hopper.layout<places = [1, 2, 4], threads = [8, 16, 32, 64, 128]>
#operand = #tercet_hopper.layout<places = [1, 128, 8], threads = [2, 4, 16, 32, 64]>

// A thread's eight nibbles lie in one word, and are converted in pairs.
//   CHECK-LABEL: @packed
//         CHECK:   "ld.shared.u32
//     CHECK-NOT:   ld.shared
// CHECK-COUNT-4:   "sub.rn.bf16x2
//     CHECK-NOT:   {{ld.shared|tensor<}}
func.func @packed(%address: i32) -> vector<4xi32> {
  %0 = tercet_hopper.read %address bits 4 slots [4, 8, 16, 2, 32, 64, 128, 1] : i32 to tensor<16x16xi4, #operand>
  %1 = arith.sitofp %0 : tensor<16x16xi4, #operand> to tensor<16x16xbf16, #operand>
  %2 = tercet_hopper.fragment %1[0] : tensor<16x16xbf16, #operand> to vector<4xi32>
  return %2 : vector<4xi32>
}

//   CHECK-LABEL: @round_trip
//         CHECK:   "ld.shared.v4.b32
//         CHECK:   "st.shared.v4.b32
//         CHECK:   "bar.warp.sync
// CHECK-COUNT-4:   "ld.shared.u32
func.func @round_trip(%address: i32, %scratch: i32) -> vector<4xi32> {
  %0 = tercet_hopper.read %address bits 16 slots [1, 2, 4, 8, 16, 32, 64, 128] : i32 to tensor<16x16xbf16, #rows>
  %1 = tercet_hopper.convert_layout %0 through %scratch : tensor<16x16xbf16, #rows> to tensor<16x16xbf16, #operand>
  %2 = tercet_hopper.fragment %1[0] : tensor<16x16xbf16, #operand> to vector<4xi32>
  return %2 : vector<4xi32>
}
