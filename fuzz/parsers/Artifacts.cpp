// Loads the input as an artifact, which runs none of its code.

#include "fuzz/parsers/InputFile.h"
#include "runtime/Program.h"
#include "runtime/artifact/Layout.h"
#include "runtime/artifact/Writer.h"

#include <cstring>
#include <xxhash.h>

using namespace tercet;

namespace {

std::vector<uint8_t> makeValidArtifact() {
  artifact::Contents contents{
      .inputs = {{"x", "f32", {{.name = "n"}, {.size = 3}}, 0}},
      .outputs = {{"y", "f32", {{.name = "n"}, {.size = 3}}}},
      .hostProgram = "host",
      .kernelNames = {"kernel"},
      .executables = {{"cpu", {"avx2"}, "code", {0}}},
      .blobs = {{8, [](std::span<char>) {}}}};
  fuzz::InputFile file({}, ".tct");
  if (!artifact::write(contents, file.path).ok())
    std::abort();
  std::ifstream written(file.path, std::ios::binary);
  return {std::istreambuf_iterator<char>(written), {}};
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer gives the names.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz::InputFile file({data, size}, ".tct");
  if (auto program = Program::load(file.path); program.ok())
    for (std::span<const char> weight : (*program)->artifact.weights)
      if (weight.size() > size)
        std::abort();
  return 0;
}

/// Mostly mends the size and the checksum, or nothing would get past them.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  constexpr size_t kFrame =
      sizeof(artifact::Header) + sizeof(artifact::Checksum);
  static const std::vector<uint8_t> valid = makeValidArtifact();
  if (size < kFrame && valid.size() <= maxSize)
    size = std::ranges::copy(valid, data).out - data;
  size = LLVMFuzzerMutate(data, size, maxSize);
  if (size < kFrame || seed % 16 == 0)
    return size;
  uint64_t fileSize = size;
  std::memcpy(data + offsetof(artifact::Header, fileSize), &fileSize,
              sizeof(fileSize));
  artifact::Checksum sum = XXH3_64bits(data, size - sizeof(sum));
  std::memcpy(data + size - sizeof(sum), &sum, sizeof(sum));
  return size;
}
// NOLINTEND(readability-identifier-naming)
