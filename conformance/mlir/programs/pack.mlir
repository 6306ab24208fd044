func.func @main(%x: tensor<?x?xf32>, %tile: index) -> (tensor<?x?x?x4xf32>, tensor<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %padding = arith.constant 9.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %down = arith.ceildivsi %rows, %c4 : index
  %across = arith.ceildivsi %columns, %tile : index
  %tiles = tensor.empty(%across, %down, %tile) : tensor<?x?x?x4xf32>
  %packed = linalg.pack %x padding_value(%padding : f32) outer_dims_perm = [1, 0]
      inner_dims_pos = [1, 0] inner_tiles = [%tile, 4]
      into %tiles : tensor<?x?xf32> -> tensor<?x?x?x4xf32>
  %plain = tensor.empty(%rows, %columns) : tensor<?x?xf32>
  %unpacked = linalg.unpack %packed outer_dims_perm = [1, 0]
      inner_dims_pos = [1, 0] inner_tiles = [%tile, 4]
      into %plain : tensor<?x?x?x4xf32> -> tensor<?x?xf32>
  return %packed, %unpacked : tensor<?x?x?x4xf32>, tensor<?x?xf32>
}
