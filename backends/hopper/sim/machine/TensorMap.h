#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_TENSORMAP_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_TENSORMAP_H

#include <array>
#include <cstdint>
#include <cuda.h>

namespace tercet::sim {

/// What the simulator keeps in an opaque `CUtensorMap`.
struct TensorMap {
  static constexpr uint32_t kMagic = 0x4D41'5053;
  static constexpr int kMaxRank = 5;
  static constexpr uint64_t kAlignment = 64;

  uint32_t magic = kMagic;
  uint8_t rank = 0;
  uint8_t elementBytes = 0;
  /// 16 for none.
  uint8_t swizzleBytes = 16;
  bool fillsWithNaN = false;
  uint64_t address = 0;
  std::array<uint64_t, kMaxRank> sizes{};
  /// In bytes, from the second dimension on.
  std::array<uint64_t, kMaxRank - 1> strides{};
  std::array<uint16_t, kMaxRank> box{};
  std::array<uint8_t, kMaxRank> steps{};
};
static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

/// Within each span of `bytes`, the 16-byte chunks are permuted by the number
/// of the 128-byte row that they lie in. TMA and WGMMA both go by the address.
inline uint32_t swizzle(uint32_t address, uint32_t bytes) {
  return address ^ (address >> 7 & (bytes / 16 - 1)) << 4;
}

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_TENSORMAP_H
