#include "backends/hopper/sim/machine/Cluster.h"

#include <limits>
#include <set>

namespace tercet::sim {

Cluster::Cluster(Launch &launch, Dim3 index)
    : launch(launch), index(index), agentNames(1) {
  for (uint32_t rank = 0; rank < getVolume(launch.cluster); ++rank)
    for (Warp &warp : blocks.emplace_back(*this, rank).warps)
      warps.push_back(&warp);
  liveWarps = warps.size();
}

Agent Cluster::addAgent(std::string name) {
  if (agentNames.size() > std::numeric_limits<Agent>::max())
    fail(CUDA_ERROR_NOT_SUPPORTED,
         "so many threads, copies and mbarriers are not modelled");
  agentNames.push_back(std::move(name));
  return agentNames.size() - 1;
}

bool Cluster::advanceSomeWarp() {
  // From a few instructions, to all that it has before it must wait.
  constexpr uint64_t kScales = 12;
  int count = 4 << launch.random() % kScales;
  size_t first = launch.random() % warps.size();
  for (size_t i = 0; i < warps.size(); ++i)
    if (warps[(first + i) % warps.size()]->advance(count))
      return true;
  return false;
}

bool Cluster::finishSomeCopy() {
  std::vector<std::pair<Block *, Mbarrier *>> awaited;
  for (Block &block : blocks)
    for (auto &[address, mbarrier] : block.mbarriers)
      if (mbarrier.isAwaited && !mbarrier.work.empty())
        awaited.emplace_back(&block, &mbarrier);
  if (awaited.empty())
    return false;
  auto [block, mbarrier] = awaited[launch.random() % awaited.size()];
  Mbarrier::Work work = std::move(mbarrier->work.front());
  mbarrier->work.pop_front();
  try {
    work.finish();
  } catch (Fault &fault) {
    fault.message =
        absl::StrCat(launch.kernel.name, ", PTX line ", work.line,
                     ", completing in ", block->name, ": ", fault.message);
    throw;
  }
  ++launch.progress;
  return true;
}

bool Cluster::run() {
  for (Warp *warp : warps)
    warp->stopPolling();
  while (!launch.isAbandoned() && (advanceSomeWarp() || finishSomeCopy()))
    ;
  return liveWarps == 0;
}

void Cluster::failDeadlock() const {
  constexpr size_t kShown = 8;
  std::string waits;
  // Warps that wait for one thing at one line add nothing to the first.
  std::set<std::pair<int, std::string>> shown;
  for (const Warp *warp : warps)
    for (const auto &[instruction, lane, reason] : warp->listWaits())
      if (shown.size() < kShown &&
          shown.emplace(instruction->line, reason).second)
        absl::StrAppend(&waits, "\n  ", warp->describePlace(*instruction, lane),
                        " waits for ", reason);
  fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: no thread can go on", waits);
}

} // namespace tercet::sim
