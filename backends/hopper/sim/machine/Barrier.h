#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_BARRIER_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_BARRIER_H

#include "backends/hopper/sim/machine/Ordering.h"

#include <memory>
#include <optional>

namespace tercet::sim {

class Warp;

/// A block's named barrier, or a cluster's one. It counts whole warps.
class Barrier {
public:
  struct Round {
    bool isOver = false;
    Knowledge knowledge;
    /// For `bar.red`.
    uint32_t votes = 0;
    uint32_t voters = 0;
  };

  /// `threads` is how many it waits for, if not all.
  std::shared_ptr<Round> arrive(const Warp &warp, Mask lanes,
                                std::optional<uint32_t> threads);
  /// Ends the round if that is due. Of `warps`, some thread has not exited.
  void settle(uint32_t warps, const Clock &exited = {});

private:
  std::shared_ptr<Round> round;
  std::optional<uint32_t> expected;
  std::vector<std::pair<const Warp *, Mask>> arrivals;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_BARRIER_H
