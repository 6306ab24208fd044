#include "runtime/tensor/Shape.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tercet {

absl::StatusOr<size_t> countBytes(int64_t elementBits, Shape shape) {
  int64_t bits = elementBits;
  bool overflows = false, isEmpty = false;
  for (int64_t size : shape) {
    if (size < 0)
      return absl::InvalidArgumentError(
          absl::StrCat("shape ", formatShape(shape), " has a negative size"));
    isEmpty |= size == 0;
    overflows |= __builtin_mul_overflow(bits, size, &bits);
  }
  if (overflows && !isEmpty)
    return absl::InvalidArgumentError(absl::StrCat(
        "shape ", formatShape(shape), " is too large: its size overflows"));
  return (static_cast<size_t>(bits) + 7) / 8;
}

std::string formatShape(Shape shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

} // namespace tercet
