#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_LAUNCH_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_LAUNCH_H

#include "backends/hopper/sim/Extensions.h"
#include "backends/hopper/sim/machine/Footprint.h"
#include "backends/hopper/sim/machine/GlobalMemory.h"
#include "backends/hopper/sim/machine/Kernel.h"

#include <random>

namespace tercet::sim {

struct Launch {
  /// Throws for a launch that Hopper or the kernel's directives do not allow.
  void check(uint32_t maxDynamicShared, bool allowsLargeCluster) const;
  void run();
  bool isAbandoned() const { return abandonIf && abandonIf(abandonData); }

  /// What each thread starts with, as far as PTX can tell.
  uint32_t countRegisters() const;
  Dim3 countClusters() const;

  const Kernel &kernel;
  GlobalMemory &memory;
  std::mt19937_64 &random;
  /// In blocks, but for `block`.
  Dim3 grid;
  Dim3 block;
  Dim3 cluster = {1, 1, 1};
  bool isClusterExplicit = false;
  uint32_t dynamicSharedBytes = 0;
  std::vector<char> parameters;
  /// A bit for each device whose memory it may use.
  uint64_t devices = 0;
  uint32_t multiprocessors = kMultiprocessors;
  TercetSimCondition *abandonIf = nullptr;
  const void *abandonData = nullptr;

  /// Set once it is queued.
  std::shared_ptr<Activity> activity;

  TercetSimCounters counters{};
  /// If set, it grows by each sector of global memory that a block reads, the
  /// first time that the block does.
  std::optional<uint64_t> fetchedBytes;
  /// Counts what one thread does that another might be waiting for.
  uint64_t progress = 0;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_LAUNCH_H
