// RUN: not tercet-import %s 2>&1 | FileCheck %s

// All that cannot be lowered is reported together, with its line.
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: unsupported.mlir:[[@LINE+1]]:{{.*}} the op tosa.custom is not supported
  %0 = tosa.custom %x {operator_name = "a", domain_name = "b", implementation_attrs = ""}
      : (tensor<4xf32>) -> tensor<4xf32>
  %1 = tosa.abs %0 : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK-NEXT: unsupported.mlir:[[@LINE+1]]:{{.*}} the op other.op is not supported
  %2 = "other.op"(%1) : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK-NEXT: unsupported.mlir:[[@LINE+1]]:{{.*}} the element type f8E3M4 is not supported
  %3 = arith.truncf %2 : tensor<4xf32> to tensor<4xf8E3M4>
  %4 = arith.extf %3 : tensor<4xf8E3M4> to tensor<4xf32>
  return %4 : tensor<4xf32>
}
