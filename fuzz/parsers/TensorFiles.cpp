// Reads the input as each kind of tensor file.

#include "formats/TensorFile.h"
#include "fuzz/parsers/InputFile.h"

#include <cstdlib>

using namespace tercet;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  for (const char *extension : {".npy", ".safetensors", ".pb"}) {
    fuzz::InputFile file({data, size}, extension);
    absl::StatusOr<formats::HostTensor> read =
        formats::readTensorFile(file.path, "x");
    if (!read.ok())
      continue;
    const Tensor &tensor = read->tensor;
    std::vector<char> copy(tensor.getContents().size);
    if (countBytes(tensor.getType().bits, tensor.getShape()) !=
            absl::StatusOr<size_t>(copy.size()) ||
        !tensor.copyToHost(copy.data()).ok())
      std::abort();
  }
  return 0;
}
