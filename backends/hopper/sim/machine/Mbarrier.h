#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_MBARRIER_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_MBARRIER_H

#include "backends/hopper/sim/machine/Ordering.h"

#include <deque>
#include <functional>

namespace tercet::sim {

class Mbarrier {
public:
  void initialize(int64_t count);
  /// Either may complete the phase.
  void arrive(int64_t count);
  void addBytes(int64_t count);
  /// Adds to the arrivals that this phase, or each later one, waits for.
  void addPending(int64_t count);
  void addExpected(int64_t count);

  std::string describe() const;

  uint64_t phase = 0;
  /// What has been released to it, and how much of that by a finished phase.
  Knowledge released;
  Knowledge completed;

  /// Asynchronous work, which is left until no warp can go on without it.
  struct Work {
    int line = 0;
    bool isBulk = false;
    std::function<void()> finish;
  };
  std::deque<Work> work;
  /// Whether a thread has found the current phase unfinished.
  bool isAwaited = false;
  /// Stands for its bulk copies, whose time is how many have been started.
  Agent agent = 0;
  Time copies = 0;

private:
  void settle();

  int64_t expected = 0;
  int64_t pending = 0;
  int64_t bytes = 0;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_MBARRIER_H
