#include "backends/hopper/sim/instructions/TensorBox.h"

#include <algorithm>

namespace tercet::sim {

constexpr int64_t kChunkBytes = BulkLayout::kChunkBytes;
/// Repeated, this is NaN in every float type.
constexpr uint16_t kNaNFill = 0x7FF7;

uint64_t BulkLayout::countGlobalBytes() const {
  uint64_t bytes = 0;
  for (const Chunk &chunk : chunks)
    bytes += chunk.size;
  return bytes;
}

static void checkBox(const TensorMap &map, std::span<const int32_t> start,
                     bool isStore) {
  if (map.magic != TensorMap::kMagic)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the operand is no tensor map");
  if (start.size() != map.rank)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the tensor map has ", map.rank,
         " dimensions, not ", start.size());
  if (int64_t{start[0]} * map.elementBytes % kChunkBytes != 0)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "misaligned: the box starts at byte ",
         int64_t{start[0]} * map.elementBytes,
         " of its rows, which is not a multiple of 16");
  if (isStore && std::ranges::min(start) < 0)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION,
         "out of bounds: a store's coordinates cannot be negative");
  if (map.box[0] * map.elementBytes < map.swizzleBytes)
    fail(CUDA_ERROR_NOT_SUPPORTED,
         "a box that is narrower than its swizzle is not modelled");
}

BulkLayout layOutBox(Launch &launch, const TensorMap &map,
                     std::span<const int32_t> start, uint32_t shared,
                     bool isStore) {
  checkBox(map, start, isStore);
  std::array<int64_t, TensorMap::kMaxRank> counts{};
  int64_t rows = 1;
  for (int dim = 1; dim < map.rank; ++dim)
    rows *= counts[dim] = (map.box[dim] + map.steps[dim] - 1) / map.steps[dim];
  auto rowBytes = static_cast<int64_t>(map.sizes[0] * map.elementBytes);
  int64_t first = int64_t{start[0]} * map.elementBytes;
  int64_t last = first + int64_t{map.box[0]} * map.elementBytes;

  BulkLayout layout{.fill = map.fillsWithNaN ? kNaNFill : uint16_t{0}};
  for (int64_t row = 0; row < rows; ++row) {
    bool isInside = true;
    uint64_t address = map.address;
    for (int64_t dim = 1, rest = row; dim < map.rank; rest /= counts[dim++]) {
      uint64_t index = start[dim] + rest % counts[dim] * map.steps[dim];
      isInside &= index < map.sizes[dim];
      address += index * map.strides[dim - 1];
    }
    for (int64_t byte = first; byte < last; byte += kChunkBytes) {
      auto size = static_cast<uint32_t>(
          isInside && byte >= 0
              ? std::clamp<int64_t>(rowBytes - byte, 0, kChunkBytes)
              : 0);
      if (isStore && size % kChunkBytes != 0)
        failHazard("out of bounds: TMA stores 16 bytes at a time, so it would "
                   "overwrite the ",
                   kChunkBytes - size, " after a row of ", rowBytes);
      layout.chunks.push_back(
          {swizzle(shared, map.swizzleBytes),
           size ? launch.memory.locate(address + byte, size, launch.devices)
                : nullptr,
           size});
      shared += kChunkBytes;
    }
  }
  return layout;
}

} // namespace tercet::sim
