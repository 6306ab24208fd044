#include "backends/hopper/sim/machine/Cluster.h"

#include "absl/strings/str_join.h"

namespace tercet::sim {

static Dim3 findInGrid(const Cluster &cluster, uint32_t rank) {
  Dim3 index = unflatten(rank, cluster.launch.cluster);
  for (int axis = 0; axis < 3; ++axis)
    index[axis] += cluster.index[axis] * cluster.launch.cluster[axis];
  return index;
}

Block::Block(Cluster &cluster, uint32_t rank)
    : cluster(cluster), rank(rank), index(findInGrid(cluster, rank)),
      name(absl::StrCat("block (", absl::StrJoin(index, ", "), ")")),
      shared(cluster.launch.kernel.staticSharedBytes +
                 cluster.launch.dynamicSharedBytes,
             cluster.agentNames) {
  for (; uint64_t{liveWarps} * kLanes < getVolume(cluster.launch.block);
       ++liveWarps)
    warps.emplace_back(*this, liveWarps);
  warpgroups.resize(liveWarps / kWarpsPerGroup);
}

void Block::noteGlobalAccess(const char *bytes, uint64_t size,
                             bool isWrite) const {
  cluster.launch.activity->add(bytes, size, isWrite, hasWaited);
  constexpr uintptr_t kSector = 32;
  auto first = reinterpret_cast<uintptr_t>(bytes);
  if (std::optional<uint64_t> &fetched = cluster.launch.fetchedBytes;
      fetched && !isWrite)
    for (uintptr_t at = first - first % kSector; at < first + size;
         at += kSector)
      *fetched += sectors.insert(at).second ? kSector : 0;
}

void Block::noteExit(const Warp &warp) {
  if (warp.live == 0) {
    --cluster.liveWarps;
    if (--liveWarps == 0)
      finishCopies();
  }
  for (Barrier &barrier : barriers)
    barrier.settle(liveWarps, exited);
  cluster.barrier.settle(cluster.liveWarps);
}

/// Shared memory goes to another block as soon as this one has exited.
void Block::finishCopies() {
  auto failInFlight = [](int line) {
    failHazard("missing wait: the block exits while the bulk copy at line ",
               line, " may still use its shared memory");
  };
  for (const auto &[address, mbarrier] : mbarriers)
    for (const Mbarrier::Work &work : mbarrier.work)
      if (work.isBulk)
        failInFlight(work.line);
  for (Warp &warp : warps)
    for (CopyQueue &stores : warp.bulkStores) {
      if (stores.awaited < stores.started)
        failInFlight(stores.line);
      stores.finish(stores.started);
    }
}

} // namespace tercet::sim
