#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_COPYQUEUE_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_COPYQUEUE_H

#include "backends/hopper/sim/machine/Ordering.h"

#include <functional>

namespace tercet::sim {

/// Operations that are committed in groups, and waited for by age.
class Groups {
public:
  void commit() { ends.push_back(started); }
  /// How many operations there are in all but the `newest` groups.
  Time countOlder(uint64_t newest) const {
    return newest < ends.size() ? ends[ends.size() - 1 - newest] : 0;
  }

  Time started = 0;
  /// How many a wait has covered.
  Time awaited = 0;

private:
  std::vector<Time> ends;
};

/// One thread's asynchronous copies, which move no data until they have to.
class CopyQueue : public Groups {
public:
  /// Gives its time.
  Time start(int at, std::function<void()> copy) {
    line = at;
    copies.push_back(std::move(copy));
    return ++started;
  }

  /// Carries out those up to `time`.
  void finish(Time time) {
    auto unfinished = static_cast<Time>(copies.size());
    auto end = copies.begin() + std::max(time - (started - unfinished), 0);
    for (auto copy = copies.begin(); copy != end; ++copy)
      (*copy)();
    copies.erase(copies.begin(), end);
  }

  Agent agent = 0;
  /// Of the latest.
  int line = 0;

private:
  std::vector<std::function<void()>> copies;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_COPYQUEUE_H
