// RUN: tercet-opt --tercet-hopper-propagate-layouts %s | FileCheck %s

#rows = #tercet_hopper.layout<places = [1, 2, 4], threads = [8, 16, 32, 64, 128]>
#operand = #tercet_hopper.layout<places = [1, 128, 8], threads = [2, 4, 16, 32, 64]>

// The read gives the layout that is wanted, and nothing goes through scratch.
// CHECK-LABEL: @elementwise
//       CHECK:   tercet_hopper.read {{.+}} : i32 to tensor<16x16xi8, {{.+}} threads = [2, 4, 16, 32, 64]>>
//  CHECK-NEXT:   arith.sitofp
//  CHECK-NEXT:   tensor.splat
//  CHECK-NEXT:   %[[PRODUCT:.+]] = arith.mulf
//  CHECK-NEXT:   return %[[PRODUCT]]
func.func @elementwise(%address: i32, %scratch: i32, %scale: bf16) -> tensor<16x16xbf16, #operand> {
  %0 = tercet_hopper.read %address bits 8 slots [1, 2, 4, 8, 16, 32, 64, 128] : i32 to tensor<16x16xi8, #rows>
  %1 = arith.sitofp %0 : tensor<16x16xi8, #rows> to tensor<16x16xbf16, #rows>
  %2 = tensor.splat %scale : tensor<16x16xbf16, #rows>
  %3 = arith.mulf %1, %2 : tensor<16x16xbf16, #rows>
  %4 = tercet_hopper.convert_layout %3 through %scratch : tensor<16x16xbf16, #rows> to tensor<16x16xbf16, #operand>
  return %4 : tensor<16x16xbf16, #operand>
}

// An argument is in registers already.
// CHECK-LABEL: @argument
//       CHECK:   tercet_hopper.convert_layout
func.func @argument(%tile: tensor<16x16xbf16, #rows>, %scratch: i32) -> tensor<16x16xbf16, #operand> {
  %0 = arith.negf %tile : tensor<16x16xbf16, #rows>
  %1 = tercet_hopper.convert_layout %0 through %scratch : tensor<16x16xbf16, #rows> to tensor<16x16xbf16, #operand>
  return %1 : tensor<16x16xbf16, #operand>
}
