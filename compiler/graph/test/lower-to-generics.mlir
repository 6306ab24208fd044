// RUN: tercet-opt --tercet-lower-to-generics --canonicalize %s | FileCheck %s

// CHECK-LABEL: @pad
//       CHECK:   linalg.generic
//       CHECK:     %[[SOURCE:.+]] = arith.subi
//       CHECK:     %[[INSIDE:.+]] = arith.cmpi ult, %[[SOURCE]]
//       CHECK:     scf.if %[[INSIDE]]
//       CHECK:       tensor.extract %arg0[%[[SOURCE]]]
func.func @pad(%x: tensor<?xf32>, %value: f32) -> tensor<?xf32> {
  %0 = tensor.pad %x low[2] high[1] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<?xf32> to tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @concat
//       CHECK:   %[[EMPTY:.+]] = tensor.empty()
//       CHECK:   %[[FIRST:.+]] = tensor.insert_slice %arg0 into %[[EMPTY]][0] [2] [1]
//       CHECK:   tensor.insert_slice %arg1 into %[[FIRST]][2] [3] [1]
func.func @concat(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<5xf32> {
  %0 = tensor.concat dim(0) %x, %y : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: @map
//       CHECK:   linalg.generic
//       CHECK:     math.exp
func.func @map(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = linalg.map { math.exp } ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>)
  return %0 : tensor<2xf32>
}
