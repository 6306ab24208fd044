// Writes rows into a cache, in place.
func.func @main(%cache: tensor<?x4xf32>, %at: tensor<?x1xi64>, %new: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %next = tercet.scatter %new into %cache[%at] batch_dims [0] index_dims [0] update_dims [-1, 1]
      : tensor<?x4xf32> into tensor<?x4xf32>[tensor<?x1xi64>]
  return %next : tensor<?x4xf32>
}
