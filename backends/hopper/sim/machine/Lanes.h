#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_LANES_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_LANES_H

#include "backends/hopper/sim/Fault.h"

#include <array>
#include <bit>

namespace tercet::sim {

inline constexpr int kLanes = 32;
inline constexpr int kWarpsPerGroup = 4;

/// A bit for each thread of a warp.
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

inline Mask only(int lane) { return Mask{1} << lane; }
inline int getFirst(Mask lanes) { return std::countr_zero(lanes); }

/// Says which lane it was if `visit` throws.
template <typename Visit>
void forLanes(Mask lanes, const Visit &visit) {
  try {
    for (; lanes != 0; lanes &= lanes - 1)
      visit(getFirst(lanes));
  } catch (Fault &fault) {
    fault.lane = getFirst(lanes);
    throw;
  }
}

/// A register, a special register or a constant, in each lane. Bits past its
/// width are arbitrary.
using Row = std::array<uint64_t, kLanes>;
/// The position of a row.
using Slot = uint32_t;

inline uint64_t truncate(uint64_t value, int bits) {
  return value & ~uint64_t{0} >> (64 - bits);
}

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_LANES_H
