func.func @main(%x: tensor<?x6xf32>, %shape: tensor<2xi32>, %indices: tensor<?x1xindex>)
    -> (tensor<?x?xf32>, tensor<?x6xui32>, tensor<?x6xf32>) {
  %reshaped = tensor.reshape %x(%shape) : (tensor<?x6xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %bits = tensor.bitcast %x : tensor<?x6xf32> to tensor<?x6xui32>
  %rows = tensor.gather %x[%indices] gather_dims([0])
      : (tensor<?x6xf32>, tensor<?x1xindex>) -> tensor<?x6xf32>
  return %reshaped, %bits, %rows : tensor<?x?xf32>, tensor<?x6xui32>, tensor<?x6xf32>
}
