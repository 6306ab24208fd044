// RUN: tercet-import %s | FileCheck %s --implicit-check-not=@helper

func.func private @helper(%n: index) -> index {
  %twice = index.add %n, %n
  return %twice : index
}

// CHECK: func.func @main(
// CHECK-SAME: %[[N:.*]]: tensor<i64> {tercet.dims = [], tercet.name = "input0"}
// CHECK-SAME: tensor<?xi8> {tercet.dims = ["n"], tercet.name = "bytes", tercet.unsigned}
// CHECK-SAME: -> (tensor<i64> {{.*}}, tensor<2xi16> {{.*}}tercet.unsigned})
// CHECK-DAG: arith.constant dense<[1, -1]> : tensor<2xi16>
// CHECK-DAG: tensor.extract %[[N]][]
// CHECK: arith.addi
// CHECK: tensor.from_elements
func.func @only(%n: index, %bytes: tensor<?xui8> {tercet.name = "bytes", tercet.dims = ["n"]})
    -> (index, tensor<2xui16>) {
  %twice = call @helper(%n) : (index) -> index
  %table = "tosa.const"() <{values = dense<[1, 65535]> : tensor<2xui16>}> : () -> tensor<2xui16>
  return %twice, %table : index, tensor<2xui16>
}
