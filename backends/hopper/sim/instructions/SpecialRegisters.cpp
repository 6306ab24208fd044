// Those that tell the time are left out, as the simulator has none.

#include "backends/hopper/sim/instructions/Families.h"

namespace tercet::sim {

using Triple = Dim3 (*)(const Warp &, int lane);

#define READ(...)                                                              \
  []([[maybe_unused]] const Warp &w, [[maybe_unused]] int lane) {              \
    return __VA_ARGS__;                                                        \
  }

SpecialRegister decodeSpecialRegister(std::string_view name) {
  static const ptx::ByName<Triple> kTriples = {
      {"%tid", READ(unflatten(w.index * kLanes + lane, w.launch.block))},
      {"%ntid", READ(w.launch.block)},
      {"%ctaid", READ(w.block.index)},
      {"%nctaid", READ(w.launch.grid)},
      {"%clusterid", READ(w.cluster.index)},
      {"%nclusterid", READ(w.launch.countClusters())},
      {"%cluster_ctaid", READ(unflatten(w.block.rank, w.launch.cluster))},
      {"%cluster_nctaid", READ(w.launch.cluster)},
  };
  static const ptx::ByName<SpecialRegister> kScalars = {
      {"WARP_SZ", READ(kLanes)},
      {"%laneid", READ(lane)},
      {"%warpid", READ(w.index)},
      {"%lanemask_eq", READ(only(lane))},
      {"%lanemask_lt", READ(only(lane) - 1)},
      {"%lanemask_le", READ(2 * only(lane) - 1)},
      {"%lanemask_ge", READ(~(only(lane) - 1))},
      {"%lanemask_gt", READ(~(2 * only(lane) - 1))},
      {"%cluster_ctarank", READ(w.block.rank)},
      {"%cluster_nctarank", READ(getVolume(w.launch.cluster))},
      {"%is_explicit_cluster", READ(w.launch.isClusterExplicit)},
      {"%dynamic_smem_size", READ(w.launch.dynamicSharedBytes)},
      {"%nsmid", READ(w.launch.multiprocessors)},
  };
  if (auto scalar = kScalars.find(name); scalar != kScalars.end())
    return scalar->second;
  for (int axis = 0; axis < 3; ++axis)
    for (const auto &[triple, read] : kTriples)
      if (name == triple + "." + "xyz"[axis])
        return [axis, read](const Warp &warp, int lane) {
          return read(warp, lane)[axis];
        };
  return {};
}

} // namespace tercet::sim
