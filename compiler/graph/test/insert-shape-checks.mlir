// RUN: tercet-opt --tercet-insert-shape-checks --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK-LABEL: @operands
//       CHECK:   tercet.require %{{.+}}, "dimension 0 of operand 1 should be {}, but is {}"
//       CHECK:   linalg.add
func.func @operands(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %0 = linalg.add ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// CHECK-LABEL: @static
//   CHECK-NOT:   tercet.require
func.func @static(%a: tensor<9xf32>, %w: tensor<3xf32>, %out: tensor<7xf32>) -> tensor<7xf32> {
  %0 = linalg.conv_1d ins(%a, %w : tensor<9xf32>, tensor<3xf32>) outs(%out : tensor<7xf32>) -> tensor<7xf32>
  return %0 : tensor<7xf32>
}

// -----

// CHECK-LABEL: @views
//       CHECK:   tercet.require %{{.+}}, "{} elements cannot be reshaped into {}"
//       CHECK:   tercet.require %{{.+}}, "dimension 0 should be {}, but is {}"
//       CHECK:   %[[ROW:.+]] = tercet.check_index %arg1
//       CHECK:   tensor.extract %{{.+}}[%[[ROW]],
func.func @views(%a: tensor<?xf32>, %n: index) -> f32 {
  %0 = tensor.expand_shape %a [[0, 1]] output_shape [%n, 4] : tensor<?xf32> into tensor<?x4xf32>
  %1 = tensor.cast %0 : tensor<?x4xf32> to tensor<2x4xf32>
  %2 = tensor.extract %1[%n, %n] : tensor<2x4xf32>
  return %2 : f32
}

// -----

func.func @overflow() {
  // expected-error @+1 {{overflows 64 bits}}
  %0 = tensor.empty() : tensor<4294967296x4294967296xi8>
  return
}
