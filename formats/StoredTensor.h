#ifndef TERCET_FORMATS_STOREDTENSOR_H
#define TERCET_FORMATS_STOREDTENSOR_H

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tercet::formats {

/// One of the tensors in a file of weights.
struct StoredTensor {
  /// Tercet's name for an element type, or GGUF's for a type of blocks.
  std::string_view type;
  /// In elements, outermost first.
  std::vector<int64_t> shape;
  /// Within the file, at any alignment. Its size fits the type and the shape.
  std::span<const char> data;
};

using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

} // namespace tercet::formats

#endif // TERCET_FORMATS_STOREDTENSOR_H
