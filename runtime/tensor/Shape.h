#ifndef TERCET_RUNTIME_TENSOR_SHAPE_H
#define TERCET_RUNTIME_TENSOR_SHAPE_H

#include "absl/status/statusor.h"

#include <cstdint>
#include <span>
#include <string>

namespace tercet {

using Shape = std::span<const int64_t>;

/// The largest rank of an input or an output.
inline constexpr size_t kMaxTensorRank = 32;

/// The size of a dense tensor. Fails for a negative size or an overflow.
absl::StatusOr<size_t> countBytes(int64_t elementBits, Shape shape);

/// As in `[2, 3]`.
std::string formatShape(Shape shape);

} // namespace tercet

#endif // TERCET_RUNTIME_TENSOR_SHAPE_H
