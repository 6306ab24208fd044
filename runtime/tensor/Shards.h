#ifndef TERCET_RUNTIME_TENSOR_SHARDS_H
#define TERCET_RUNTIME_TENSOR_SHARDS_H

#include "runtime/tensor/Shape.h"

#include <vector>

namespace tercet {

/// The part of a tensor that one shard has. The parts of a dimension are as
/// even as they can be, and the longer come first: 5 in 3 is 2, 2 and 1.
struct ShardBox {
  /// `number` counts in row-major order of `parts`.
  ShardBox(Shape whole, Shape parts, size_t number);

  std::vector<int64_t> starts, sizes;
};

} // namespace tercet

#endif // TERCET_RUNTIME_TENSOR_SHARDS_H
