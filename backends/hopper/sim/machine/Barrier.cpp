#include "backends/hopper/sim/machine/Barrier.h"

#include "backends/hopper/sim/machine/Warp.h"

#include <algorithm>

namespace tercet::sim {

std::shared_ptr<Barrier::Round>
Barrier::arrive(const Warp &warp, Mask lanes, std::optional<uint32_t> threads) {
  if (!round) {
    round = std::make_shared<Round>();
    expected = threads;
  }
  if (threads != expected)
    failHazard("warps disagree on how many threads the barrier waits for");
  auto arrival =
      std::ranges::find(arrivals, &warp, &std::pair<const Warp *, Mask>::first);
  if (arrival == arrivals.end())
    arrival = arrivals.insert(arrival, {&warp, 0});
  if (arrival->second & lanes)
    failHazard("it arrives at the barrier twice in one round");
  arrival->second |= lanes;
  return round;
}

void Barrier::settle(uint32_t warps, const Clock &exited) {
  uint32_t arrived = 0;
  for (auto [warp, lanes] : arrivals)
    arrived += (warp->live & ~lanes) == 0 && (expected || warp->live != 0);
  if (!round || arrived * kLanes < expected.value_or(warps * kLanes))
    return;
  if (!expected)
    round->knowledge.exited = exited;
  std::exchange(round, nullptr)->isOver = true;
  arrivals.clear();
}

} // namespace tercet::sim
