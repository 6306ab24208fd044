#include "backends/hopper/sim/machine/Launch.h"

#include "backends/hopper/sim/machine/Cluster.h"

#include "absl/strings/str_join.h"

#include <list>
#include <numeric>

namespace tercet::sim {

/// How often threads may poll in vain before that is a deadlock.
constexpr int kPatience = 1000;

static std::string format(Dim3 sizes) { return absl::StrJoin(sizes, "x"); }

void Launch::check(uint32_t maxDynamicShared, bool allowsLargeCluster) const {
  auto require = [&](bool holds, CUresult code, const auto &...parts) {
    if (!holds)
      fail(code, "cannot launch ", kernel.name, ": ", parts...);
  };
  for (int axis = 0; axis < 3; ++axis) {
    require(grid[axis] - 1 < kMaxGrid[axis], CUDA_ERROR_INVALID_VALUE,
            "a grid of ", format(grid), " is empty or past the limit of ",
            format(kMaxGrid));
    require(block[axis] - 1 < kMaxBlock[axis], CUDA_ERROR_INVALID_VALUE,
            "a block of ", format(block), " is empty or past the limit of ",
            format(kMaxBlock));
    require(cluster[axis] != 0 && grid[axis] % cluster[axis] == 0,
            CUDA_ERROR_INVALID_CLUSTER_SIZE, "clusters of ", format(cluster),
            " do not divide a grid of ", format(grid));
  }
  require(getVolume(block) <= kernel.maxThreads, CUDA_ERROR_INVALID_VALUE,
          getVolume(block), " threads are past the limit of ",
          kernel.maxThreads);
  require(block == kernel.requiredBlock.value_or(block),
          CUDA_ERROR_INVALID_VALUE, "a block of ", format(block),
          " is not what its .reqntid says");
  require(dynamicSharedBytes <= maxDynamicShared, CUDA_ERROR_INVALID_VALUE,
          dynamicSharedBytes,
          " bytes of dynamic shared memory are past its limit of ",
          maxDynamicShared, ", which cuFuncSetAttribute sets");
  require(cluster == kernel.requiredCluster.value_or(cluster) &&
              (isClusterExplicit || !kernel.needsCluster),
          CUDA_ERROR_INVALID_CLUSTER_SIZE, "a cluster of ", format(cluster),
          " is not what its directives say");
  uint64_t maxCluster = std::min<uint64_t>(
      kernel.maxCluster,
      allowsLargeCluster ? kMaxCluster : kMaxPortableCluster);
  require(getVolume(cluster) <= maxCluster, CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "a cluster of ", format(cluster), " is past the limit of ",
          maxCluster);
}

uint32_t Launch::countRegisters() const {
  constexpr uint64_t kUnit = 8, kMost = 255;
  constexpr uint64_t kGroup = kLanes * kWarpsPerGroup;
  uint64_t threads = (getVolume(block) + kGroup - 1) / kGroup * kGroup;
  return std::min({kernel.maxRegisters.value_or(kMost), kMost,
                   kRegistersPerBlock / threads / kUnit * kUnit});
}

Dim3 Launch::countClusters() const {
  return {grid[0] / cluster[0], grid[1] / cluster[1], grid[2] / cluster[2]};
}

/// Clusters run one after another, in an order that the seed decides. One that
/// spins stays resident while others start, one block to a multiprocessor.
void Launch::run() {
  uint64_t count = getVolume(countClusters());
  uint64_t position = random() % count, stride = random() % count;
  while (std::gcd(stride, count) != 1)
    ++stride;

  std::list<Cluster> resident;
  for (uint64_t started = 0, idle = 0; started < count || !resident.empty();) {
    if (isAbandoned())
      return;
    if (started < count &&
        (resident.empty() ||
         (resident.size() + 1) * getVolume(cluster) <= multiprocessors)) {
      resident.emplace_front(*this, unflatten(position, countClusters()));
      position = (position + stride) % count;
      ++started;
      idle = 0;
    }
    uint64_t before = progress;
    resident.remove_if(std::mem_fn(&Cluster::run));
    idle = progress == before ? idle + 1 : 0;
    if (idle > kPatience)
      resident.front().failDeadlock();
  }
  activity->checkEarlyAccesses();
  activity->overlapped.clear();
}

} // namespace tercet::sim
