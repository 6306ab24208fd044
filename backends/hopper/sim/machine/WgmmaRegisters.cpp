#include "backends/hopper/sim/machine/WgmmaRegisters.h"

namespace tercet::sim {

void WgmmaRegisters::failInFlight(Slot slot) const {
  failHazard("WGMMA in flight: ", kernel.slotNames[slot], " is ",
             states[slot].accumulators ? "an accumulator" : "an operand",
             " of the WGMMA at line ", states[slot].wgmmaLine,
             ", which no wgmma.wait_group has covered");
}

void WgmmaRegisters::touch(const Instruction &instruction) {
  states.resize(kernel.slotNames.size());
  for (Slot slot : instruction.wgmmaRegisters) {
    State &state = states[slot];
    if (state.time > awaited)
      failInFlight(slot);
    state.fences = fences;
    state.touchLine = instruction.line;
  }
}

Time WgmmaRegisters::start(int line, std::span<const Slot> accumulators,
                           std::span<const Slot> operands) {
  if (fences == 0)
    failHazard("missing wgmma.fence before the first WGMMA");
  states.resize(kernel.slotNames.size());
  ++started;
  auto claim = [&](Slot slot, size_t count) {
    State &state = states[slot];
    // WGMMAs of one shape may follow each other in the same accumulators.
    if (state.time > awaited && state.accumulators != count)
      failInFlight(slot);
    if (state.fences == fences)
      failHazard("missing wgmma.fence: line ", state.touchLine, " has used ",
                 kernel.slotNames[slot], " since the last one");
    state.time = started;
    state.wgmmaLine = line;
    state.accumulators = count;
  };
  for (Slot slot : accumulators)
    claim(slot, accumulators.size());
  for (Slot slot : operands)
    claim(slot, 0);
  return started;
}

} // namespace tercet::sim
