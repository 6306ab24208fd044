// Those of compute capability 9.0, and of an H100 where devices differ.

#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_LIMITS_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_LIMITS_H

#include <array>
#include <cstdint>

namespace tercet::sim {

using Dim3 = std::array<uint32_t, 3>;

inline uint64_t getVolume(Dim3 sizes) {
  return uint64_t{sizes[0]} * sizes[1] * sizes[2];
}

/// The point at `position` in a box, with x counting fastest.
inline Dim3 unflatten(uint64_t position, Dim3 sizes) {
  return {static_cast<uint32_t>(position % sizes[0]),
          static_cast<uint32_t>(position / sizes[0] % sizes[1]),
          static_cast<uint32_t>(position / sizes[0] / sizes[1])};
}

inline constexpr Dim3 kMaxGrid = {0x7FFFFFFF, 65535, 65535};
inline constexpr Dim3 kMaxBlock = {1024, 1024, 64};
inline constexpr uint32_t kMaxThreads = 1024;
inline constexpr uint32_t kMaxPortableCluster = 8;
inline constexpr uint32_t kMaxCluster = 16;
inline constexpr uint32_t kMultiprocessors = 132;
inline constexpr uint32_t kRegistersPerBlock = 65536;
inline constexpr uint32_t kNamedBarriers = 16;

/// A block's shared memory starts after this much, which is the system's.
inline constexpr uint32_t kReservedShared = 1024;
inline constexpr uint32_t kDefaultShared = 48 << 10;
inline constexpr uint32_t kMaxShared = 227 << 10;
inline constexpr uint32_t kMaxLocal = 512 << 10;
inline constexpr uint32_t kMaxParameterBytes = 32764;

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_LIMITS_H
