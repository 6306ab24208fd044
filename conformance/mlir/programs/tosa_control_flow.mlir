!vector = tensor<?xf32>

func.func @main(%x: !vector, %y: !vector, %count: tensor<i32>) -> !vector {
  %zero = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
  %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %many = tosa.greater %count, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %start = "tosa.cond_if"(%many, %x, %y) ({
  ^bb0(%a: !vector, %b: !vector):
    %sum = tosa.add %a, %b : (!vector, !vector) -> !vector
    tosa.yield %sum : !vector
  }, {
  ^bb0(%a: !vector, %b: !vector):
    %difference = tosa.sub %a, %b : (!vector, !vector) -> !vector
    tosa.yield %difference : !vector
  }) : (tensor<i1>, !vector, !vector) -> !vector
  %last:2 = "tosa.while_loop"(%zero, %start) ({
  ^bb0(%i: tensor<i32>, %value: !vector):
    %more = tosa.greater %count, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  }, {
  ^bb0(%i: tensor<i32>, %value: !vector):
    %next = tosa.add %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %twice = tosa.add %value, %value : (!vector, !vector) -> !vector
    tosa.yield %next, %twice : tensor<i32>, !vector
  }) : (tensor<i32>, !vector) -> (tensor<i32>, !vector)
  return %last#1 : !vector
}
