// RUN: tercet-opt --tercet-convert-to-buffers %s | FileCheck %s

// CHECK-LABEL: func.func @main()
//       CHECK:   %[[X:.+]] = tercet.input 0
//       CHECK:   %[[ROWS:.+]] = tercet.input_size 0[0]
//       CHECK:   %[[SIZE:.+]] = arith.muli %[[ROWS]]
//       CHECK:   %[[W:.+]] = tercet.weight dense<[1, 2]>
//       CHECK:   %[[NEW:.+]] = tercet.allocate[%[[SIZE]]] bits 32
//       CHECK:   %[[SAME:.+]] = tercet.make_writable %[[X]]
//       CHECK:   tercet.launch @kernel(%[[SAME]], %[[W]], %[[NEW]])
//       CHECK:   tercet.output 0, %[[NEW]][%[[SIZE]]]
//       CHECK:   tercet.output 1, %[[SAME]]
func.func @main(%x: tensor<?x4xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %w = arith.constant dense<[1, 2]> : tensor<2xi8>
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
  %n = tensor.dim %flat, %c0 : tensor<?xf32>
  %0:2 = tercet.dispatch @kernel(%flat, %w) sizes(%n, %n) tied [-1, 0]
      : (tensor<?xf32>, tensor<2xi8>) -> (tensor<?xf32>, tensor<?xf32>)
  return %0#0, %0#1 : tensor<?xf32>, tensor<?xf32>
}
