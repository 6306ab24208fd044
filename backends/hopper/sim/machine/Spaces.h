// Addresses in the state spaces, and the counting of what goes through them.

#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_SPACES_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_SPACES_H

#include "backends/hopper/sim/machine/Cluster.h"

namespace tercet::sim {

enum class Space : uint8_t {
  Generic,
  Global,
  /// `shared::cta`, whose addresses are those of `shared::cluster` too.
  Shared,
  ClusterShared,
  Local,
  Parameter,
};

/// Where a space starts among generic addresses.
uint64_t getWindow(Space space);
Space findSpace(uint64_t generic);

/// The `shared::cluster` address of the same byte in the block of that rank.
uint32_t mapToBlock(uint32_t address, uint32_t rank);
uint32_t getRank(const Block &own, uint32_t address);

struct Place {
  /// Neither `Generic` nor `ClusterShared`.
  Space space;
  char *bytes;
  /// Within the space, and for shared memory within `block`.
  uint64_t address;
  Block *block = nullptr;

  /// The same for all threads of a cluster.
  uint64_t getGeneric() const;
};

/// Throws for an access that is out of bounds or misaligned.
Place locate(Warp &warp, int lane, Space space, uint64_t address, uint64_t size,
             uint64_t alignment);
/// Also throws unless it is in shared memory.
Place locateShared(Warp &warp, int lane, Space space, uint64_t address,
                   uint64_t size, uint64_t alignment);
Mbarrier &findMbarrier(Warp &warp, int lane, const Place &place);

/// Counts one instruction's accesses, which are all of one size.
class Traffic {
public:
  Traffic(Warp &warp, uint32_t size)
      : block(warp.block), counters(warp.launch.counters), size(size) {}
  ~Traffic();

  void add(int lane, const Place &place, bool isWrite);

private:
  const Block &block;
  TercetSimCounters &counters;
  uint32_t size;
  Mask sharedLanes = 0;
  std::array<uint32_t, kLanes> sharedAddresses;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_SPACES_H
