// What happens before what, as vector clocks.
//
// An agent is a thread or a unit that works asynchronously, such as the copies
// that complete on one mbarrier. Each counts its own time. An access comes
// before an instruction if the warp has, through some chain of barriers and
// waits, heard of that agent's time. So a hazard shows whichever way the warps
// happen to be interleaved.

#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_ORDERING_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_ORDERING_H

#include "backends/hopper/sim/machine/Lanes.h"

#include <vector>

namespace tercet::sim {

/// Unique within a cluster, and given out at an agent's first access. 0 is
/// none.
using Agent = uint16_t;
using Time = int32_t;

class Clock {
public:
  Time get(Agent agent) const {
    return agent < times.size() ? times[agent] : 0;
  }
  void raise(Agent agent, Time time);
  void join(const Clock &other);

private:
  std::vector<Time> times;
};

struct Knowledge {
  void join(const Knowledge &other) {
    seen.join(other.seen);
    fenced.join(other.fenced);
    exited.join(other.exited);
  }

  Clock seen;
  /// What was seen by a `fence.proxy.async` that has itself been seen.
  Clock fenced;
  /// Threads that a barrier waited for until they exited. Their reads are over,
  /// but nothing has made their writes visible.
  Clock exited;
};

/// One warp's side. Its lanes share what they have heard from other warps, but
/// hear from each other only by synchronising.
class Ordering {
public:
  /// Stands for the warp as a whole, which is what runs `ldmatrix`.
  static constexpr int kWholeWarp = kLanes;

  /// Tells `message` of all that `lanes` have done or heard of.
  void release(Mask lanes, Knowledge &message);
  void acquire(const Knowledge &message) { known.join(message); }
  void synchronize(Mask lanes) { stamp(lanes, known.seen); }

  /// Relaxed operations count only together with a fence.
  void releaseRelaxed(Knowledge &message) { message.join(atFence); }
  void acquireRelaxed(const Knowledge &message) { afterFence.join(message); }
  void fence(Mask lanes);
  void fenceProxy(Mask lanes);

  Knowledge known;
  Time now = 1;
  std::array<Agent, kLanes + 1> agents{};

private:
  void stamp(Mask lanes, Clock &clock);

  Knowledge atFence;
  Knowledge afterFence;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_ORDERING_H
