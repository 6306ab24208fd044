// GGUF, llama.cpp's file of weights and settings, in versions 2 and 3.

#ifndef TERCET_FORMATS_GGUF_H
#define TERCET_FORMATS_GGUF_H

#include "formats/StoredTensor.h"

#include "absl/status/statusor.h"

#include <variant>

namespace tercet::formats {

struct Gguf {
  /// Only a tokenizer needs the items of an array, so they are not kept.
  struct Array {};
  using Value = std::variant<bool, int64_t, double, std::string_view, Array>;

  std::map<std::string_view, Value> metadata;
  StoredTensors tensors;
};

/// The result points into `file`.
absl::StatusOr<Gguf> parseGguf(std::span<const char> file);

} // namespace tercet::formats

#endif // TERCET_FORMATS_GGUF_H
