#include "runtime/device/Arena.h"

#include "absl/status/status_macros.h"

#include <algorithm>
#include <bit>

namespace tercet {

constexpr size_t kLeastBlock = 256, kLeastChunk = 1 << 20;
/// From here on, room to grow would cost too much memory.
constexpr size_t kLarge = 256 << 20;

Arena::~Arena() {
  for (const Chunk &chunk : chunks)
    device.free(chunk.memory);
}

size_t Arena::roundUp(size_t size) {
  if (size <= kLeastChunk)
    return std::bit_ceil(std::max(size, kLeastBlock));
  size_t unit = size < kLarge ? std::bit_floor(size) / 8 : kLeastBlock;
  return std::max(size, size + -size % unit);
}

void *Arena::take(size_t size) {
  for (Chunk &chunk : chunks)
    if (char *address = chunk.blocks.take(roundUp(size)))
      return address;
  return nullptr;
}

bool Arena::give(DeviceMemory block) {
  auto *address = static_cast<char *>(block.address);
  for (Chunk &chunk : chunks)
    if (chunk.blocks.contains(address)) {
      chunk.blocks.give({address, roundUp(block.size)});
      return true;
    }
  return false;
}

/// The arena doubles while it is small, and never shrinks unless memory is
/// short. It therefore stops growing, and leaves no trail of small chunks.
absl::Status Arena::grow(size_t size) {
  size = roundUp(size);
  size_t held = 0, unused = 0;
  std::erase_if(chunks, [&](const Chunk &chunk) {
    held += chunk.memory.size;
    if (chunk.blocks.isUnused()) {
      unused += chunk.memory.size;
      device.free(chunk.memory);
    }
    return chunk.blocks.isUnused();
  });
  chunks.reserve(chunks.size() + 1);
  size_t generous = unused + std::clamp(held, kLeastChunk, kLarge);
  absl::StatusOr<DeviceMemory> memory =
      device.allocate(std::max(size, generous));
  if (absl::IsResourceExhausted(memory.status()) && size < generous)
    memory = device.allocate(size);
  ABSL_RETURN_IF_ERROR(memory.status());
  chunks.push_back({*memory, FirstFit({static_cast<char *>(memory->address),
                                       memory->size})});
  return absl::OkStatus();
}

} // namespace tercet
