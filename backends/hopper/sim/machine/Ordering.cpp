#include "backends/hopper/sim/machine/Ordering.h"

namespace tercet::sim {

void Clock::raise(Agent agent, Time time) {
  if (agent == 0)
    return;
  if (agent >= times.size())
    times.resize(agent + 1);
  times[agent] = std::max(times[agent], time);
}

void Clock::join(const Clock &other) {
  if (other.times.size() > times.size())
    times.resize(other.times.size());
  for (size_t agent = 0; agent < other.times.size(); ++agent)
    times[agent] = std::max(times[agent], other.times[agent]);
}

void Ordering::stamp(Mask lanes, Clock &clock) {
  forLanes(lanes, [&](int lane) { clock.raise(agents[lane], now); });
  clock.raise(agents[kWholeWarp], now);
  ++now;
}

void Ordering::release(Mask lanes, Knowledge &message) {
  message.join(known);
  stamp(lanes, message.seen);
}

void Ordering::fence(Mask lanes) {
  known.join(afterFence);
  release(lanes, atFence);
}

void Ordering::fenceProxy(Mask lanes) {
  known.fenced.join(known.seen);
  stamp(lanes, known.fenced);
}

} // namespace tercet::sim
