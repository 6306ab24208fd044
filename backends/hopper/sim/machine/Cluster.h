#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_CLUSTER_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_CLUSTER_H

#include "backends/hopper/sim/machine/Launch.h"
#include "backends/hopper/sim/machine/Mbarrier.h"
#include "backends/hopper/sim/machine/Warp.h"

#include <unordered_set>

namespace tercet::sim {

struct Warpgroup {
  /// Stands for its WGMMAs, whose time is how many have been started.
  Agent agent = 0;
  /// What its warps must agree on for each: the line and the descriptors.
  std::vector<std::array<uint64_t, 3>> wgmmas;
};

class Block {
public:
  Block(Cluster &cluster, uint32_t rank);

  /// After some of the warp's lanes have.
  void noteExit(const Warp &warp);
  void noteGlobalAccess(const char *bytes, uint64_t size, bool isWrite) const;

  Cluster &cluster;
  /// Within the cluster, and within the grid.
  const uint32_t rank;
  const Dim3 index;
  const std::string name;

  SharedMemory shared;
  std::array<Barrier, kNamedBarriers> barriers;
  /// The threads that have exited.
  Clock exited;
  /// By address. `shared` knows which of them are still valid.
  std::map<uint32_t, Mbarrier> mbarriers;
  std::vector<Warpgroup> warpgroups;
  /// What `setmaxnreg` has given back, in registers of each lane of a warp.
  int64_t spareRegisters = 0;
  /// Whether any of its threads has run `griddepcontrol.wait`.
  bool hasWaited = false;
  /// For `Launch::fetchedBytes`.
  mutable std::unordered_set<uintptr_t> sectors;

  std::deque<Warp> warps;
  uint32_t liveWarps = 0;

private:
  void finishCopies();
};

/// Blocks that are resident together, and their scheduler.
class Cluster {
public:
  Cluster(Launch &launch, Dim3 index);

  /// Says whether it has finished. Otherwise it spins on global memory, or an
  /// mbarrier that will never complete.
  bool run();
  [[noreturn]] void failDeadlock() const;

  Agent addAgent(std::string name);

  Launch &launch;
  const Dim3 index;
  std::vector<std::string> agentNames;
  std::deque<Block> blocks;
  Barrier barrier;
  uint32_t liveWarps = 0;
  /// What strong writes have released, by generic address.
  std::map<uint64_t, Knowledge> flags;

private:
  bool advanceSomeWarp();
  bool finishSomeCopy();

  std::vector<Warp *> warps;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_CLUSTER_H
