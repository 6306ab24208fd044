#include "backends/hopper/sim/machine/Spaces.h"

#include <algorithm>

namespace tercet::sim {

/// The windows lie above all global memory.
constexpr int kWindowShift = 60;
/// Above this, a shared address holds 0 for one's own block or else 1 + a rank.
constexpr int kRankShift = 24;

uint64_t getWindow(Space space) {
  if (space == Space::ClusterShared)
    space = Space::Shared;
  return space <= Space::Global ? 0
                                : static_cast<uint64_t>(space) << kWindowShift;
}

Space findSpace(uint64_t generic) {
  for (Space space : {Space::Shared, Space::Local, Space::Parameter})
    if ((generic - getWindow(space)) >> 32 == 0)
      return space;
  return Space::Global;
}

uint32_t mapToBlock(uint32_t address, uint32_t rank) {
  return (rank + 1) << kRankShift | truncate(address, kRankShift);
}

uint32_t getRank(const Block &own, uint32_t address) {
  return address >> kRankShift ? (address >> kRankShift) - 1 : own.rank;
}

uint64_t Place::getGeneric() const {
  return getWindow(space) +
         (block ? mapToBlock(address, block->rank) : address);
}

static Place locateInCluster(Warp &warp, Space space, uint32_t address,
                             uint64_t size) {
  uint32_t rank = getRank(warp.block, address);
  if (rank >= warp.cluster.blocks.size() ||
      (space == Space::Shared && rank != warp.block.rank))
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", hex(address),
         " is not in the shared memory of this ",
         space == Space::Shared ? "block" : "cluster");
  Block &block = warp.cluster.blocks[rank];
  if (block.liveWarps == 0)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "it uses the shared memory of ",
         block.name, ", which has exited");
  address = truncate(address, kRankShift);
  return {Space::Shared, block.shared.locate(address, size), address, &block};
}

Place locate(Warp &warp, int lane, Space space, uint64_t address, uint64_t size,
             uint64_t alignment) {
  if (address & (alignment - 1))
    fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: ", hex(address),
         " is not a multiple of ", alignment);
  if (space == Space::Generic) {
    space = findSpace(address);
    address -= getWindow(space);
    if (space == Space::Shared)
      space = Space::ClusterShared;
  }
  Launch &launch = warp.launch;
  if (space == Space::Global)
    return {space, launch.memory.locate(address, size, launch.devices),
            address};
  // The other spaces have 32 bits.
  address = truncate(address, 32);
  if (space == Space::Shared || space == Space::ClusterShared)
    return locateInCluster(warp, space, address, size);
  bool isLocal = space == Space::Local;
  uint64_t limit = isLocal ? warp.kernel.localBytes : launch.parameters.size();
  if (address + size > limit)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", size,
         " bytes at offset ", address, " of ",
         isLocal ? "local memory" : "the parameters", ", which has ", limit);
  return {space,
          (isLocal ? warp.getLocal(lane) : launch.parameters.data()) + address,
          address};
}

Place locateShared(Warp &warp, int lane, Space space, uint64_t address,
                   uint64_t size, uint64_t alignment) {
  Place place = locate(warp, lane, space, address, size, alignment);
  if (!place.block)
    fail(CUDA_ERROR_INVALID_ADDRESS_SPACE, hex(address),
         " is not in shared memory");
  return place;
}

Mbarrier &findMbarrier(Warp &warp, int lane, const Place &place) {
  place.block->shared.checkMbarrier(warp.access(lane, Use::StrongRead, 0, 0),
                                    place.address);
  return place.block->mbarriers[place.address];
}

void Traffic::add(int lane, const Place &place, bool isWrite) {
  if (place.space != Space::Global && place.space != Space::Shared)
    return;
  TercetSimTraffic &traffic =
      place.block ? (isWrite ? counters.sharedWrites : counters.sharedReads)
                  : (isWrite ? counters.globalWrites : counters.globalReads);
  traffic.bytes += size;
  ++traffic.accesses[std::countr_zero(size)];
  if (place.block) {
    sharedLanes |= only(lane);
    sharedAddresses[lane] = place.address;
  } else {
    block.noteGlobalAccess(place.bytes, size, isWrite);
  }
}

/// Lanes go to the 32 banks of 4 bytes in batches that ask for at most 128
/// bytes. A batch takes a pass for each different word that it needs of a bank.
Traffic::~Traffic() {
  constexpr uint32_t kBanks = 32, kWordBytes = 4;
  uint32_t unit = std::max(size, kWordBytes);
  int batch = static_cast<int>(kBanks * kWordBytes / unit);
  for (int first = 0; sharedLanes != 0 && first < kLanes; first += batch) {
    std::array<uint8_t, kBanks> passes{};
    std::array<uint32_t, kLanes> units;
    auto end = units.begin();
    forLanes(sharedLanes & truncate(kAllLanes, batch) << first, [&](int lane) {
      uint32_t wanted = sharedAddresses[lane] / unit;
      uint8_t &count = passes[wanted % batch];
      if (count == 0 || std::find(units.begin(), end, wanted) == end) {
        *end++ = wanted;
        ++count;
      }
    });
    counters.bankConflicts += std::max<int>(std::ranges::max(passes), 1) - 1;
  }
}

} // namespace tercet::sim
