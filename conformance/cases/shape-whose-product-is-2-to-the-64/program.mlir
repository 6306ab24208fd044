func.func @main(%arg0: index) -> tensor<?x?xi8> {
  %c1_i8 = arith.constant 1 : i8
  %splat = tensor.splat %c1_i8[%arg0, %arg0] : tensor<?x?xi8>
  return %splat : tensor<?x?xi8>
}
