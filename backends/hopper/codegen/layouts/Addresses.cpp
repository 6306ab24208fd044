#include "backends/hopper/codegen/layouts/Addresses.h"

#include <bit>
#include <map>

using namespace mlir;

namespace tercet::hopper {

using gpu::LinearMap;

constexpr int64_t kChunkBits = 128;

LinearMap layOutBoxes(int64_t rows, int64_t columns, int64_t bits) {
  int64_t width = std::min(columns, kMaxSwizzle * 8 / bits);
  LinearMap plain = LinearMap::strided(width, 1)
                        .then(LinearMap::strided(columns / width, rows * width))
                        .then(LinearMap::strided(rows, width));
  // Each 128 bytes of a box move their chunks in a way of their own.
  int64_t chunk = kChunkBits / bits;
  return LinearMap(llvm::map_to_vector(plain.getBases(), [&](int64_t slot) {
    return slot ^ slot / (8 * chunk) % (width / chunk) * chunk;
  }));
}

/// Bits that move equally far are moved together.
Bits evaluate(const LinearMap &map, Bits input) {
  std::map<int, uint64_t> masks;
  for (auto [from, basis] : llvm::enumerate(map.getBases()))
    for (uint64_t rest = basis; rest != 0; rest &= rest - 1)
      masks[std::countr_zero(rest) - static_cast<int>(from)] |= uint64_t{1}
                                                                << from;
  Bits output = input & 0;
  for (auto [distance, mask] : masks)
    output = output ^ Value(distance < 0 ? (input & mask) >> -distance
                                         : (input & mask) << distance);
  return output;
}

SlotAccesses::SlotAccesses(Builder &b, Value base, int64_t bits,
                           LinearMap places, const LinearMap &threads)
    : b(b), base(b, base), bits(bits), places(std::move(places)),
      threadBits(threads.getOutputBits()),
      threadSlot(evaluate(threads, getThreadId(b))) {
  while (run * bits < kChunkBits && (threadBits & run) == 0 &&
         llvm::is_contained(this->places.getBases(), run))
    run *= 2;
}

/// Where the thread sets no bit, XOR is addition.
std::pair<Bits, int64_t> SlotAccesses::locate(int64_t slot) {
  Bits own = threadSlot ^ (slot & threadBits);
  return {base + Value((bits < 8 ? own >> 1 : own * (bits / 8))
                           .resize(base.getWidth())),
          (slot & ~threadBits) * bits / 8};
}

Values SlotAccesses::load(int64_t slot) {
  auto [address, offset] = locate(slot - slot % run);
  if (run * bits >= 8)
    return loadWords(b, address, offset, run * bits / 8);
  Bits byte(b, loadWords(b, address, offset, 1)[0]);
  return {byte >> Value(((threadSlot ^ slot) & 1) * bits)};
}

void SlotAccesses::store(int64_t first, ValueRange words) {
  auto [address, offset] = locate(places(first));
  storeShared(b, address + offset, words, run * bits / 8);
}

} // namespace tercet::hopper
