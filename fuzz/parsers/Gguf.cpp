// Parses the input as a GGUF file, whose tensors must then lie within it.

#include "formats/Gguf.h"

#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::span file(reinterpret_cast<const char *>(data), size);
  absl::StatusOr<tercet::formats::Gguf> gguf = tercet::formats::parseGguf(file);
  if (!gguf.ok())
    return 0;
  for (const auto &[name, tensor] : gguf->tensors)
    if (tensor.data.data() < file.data() ||
        tensor.data.data() + tensor.data.size() > file.data() + size)
      std::abort();
  return 0;
}
