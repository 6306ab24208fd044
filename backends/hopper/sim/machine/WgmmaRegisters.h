#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_WGMMAREGISTERS_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_WGMMAREGISTERS_H

#include "backends/hopper/sim/machine/CopyQueue.h"
#include "backends/hopper/sim/machine/Kernel.h"

#include <span>

namespace tercet::sim {

/// A warp's WGMMAs, and the rules for the registers that they use.
class WgmmaRegisters : public Groups {
public:
  explicit WgmmaRegisters(const Kernel &kernel) : kernel(kernel) {}

  void fence() { ++fences; }
  /// For any instruction but a WGMMA.
  void touch(const Instruction &instruction);
  /// Gives its time.
  Time start(int line, std::span<const Slot> accumulators,
             std::span<const Slot> operands);

private:
  struct State {
    /// Of the latest WGMMA that has it.
    Time time = 0;
    int wgmmaLine = 0;
    /// How many accumulators that has, or 0 if this is a part of its A.
    size_t accumulators = 0;
    /// How many fences there had been when another instruction last had it.
    int fences = 0;
    int touchLine = 0;
  };

  [[noreturn]] void failInFlight(Slot slot) const;

  const Kernel &kernel;
  std::vector<State> states;
  int fences = 0;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_WGMMAREGISTERS_H
