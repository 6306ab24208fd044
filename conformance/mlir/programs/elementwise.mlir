func.func private @scale(%x: tensor<?xf32>, %by: f32, %size: index) -> tensor<?xf32> {
  %splat = tensor.splat %by[%size] : tensor<?xf32>
  %scaled = arith.mulf %x, %splat : tensor<?xf32>
  return %scaled : tensor<?xf32>
}

func.func @forward(%x: tensor<?xf32>, %by: f32, %divisor: index) -> (tensor<?xf32>, index) {
  %c0 = index.constant 0
  %positive = index.cmp sgt(%divisor, %c0)
  cf.assert %positive, "the divisor must be positive"
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %powers = math.exp %x : tensor<?xf32>
  %scaled = call @scale(%powers, %by, %size) : (tensor<?xf32>, f32, index) -> tensor<?xf32>
  %blocks = index.ceildivs %size, %divisor
  return %scaled, %blocks : tensor<?xf32>, index
}
