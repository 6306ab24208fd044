// An entry and the functions that it calls, decoded and ready to run.

#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_KERNEL_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_KERNEL_H

#include "backends/hopper/sim/machine/Lanes.h"
#include "backends/hopper/sim/machine/Limits.h"

#include <functional>
#include <optional>
#include <vector>

namespace tercet::sim {

class Warp;

/// Runs an instruction in the lanes whose guard holds, which are never none.
using Action = std::function<void(Warp &, Mask)>;

struct Predicate {
  Slot slot = 0;
  bool isNegated = false;
};

struct Instruction {
  Action action;
  std::optional<Predicate> guard;
  /// Holds the lanes that must all be here, or have exited, before it runs.
  std::optional<Slot> members;
  /// Those of its registers that some WGMMA has too, unless it is one itself.
  std::vector<Slot> wgmmaRegisters;
  int line = 0;
  std::string opcode;
};

/// Bytes of the kernel's parameters, or of a thread's local memory.
struct Extent {
  uint32_t offset = 0;
  uint32_t size = 0;
};

struct CallSite {
  uint32_t next = 0;
  /// Each result, and where the caller wants it.
  std::vector<std::pair<Extent, Extent>> results;
};

using SpecialRegister = std::function<uint64_t(const Warp &, int lane)>;

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<CallSite> callSites;

  /// By slot.
  std::vector<uint64_t> initialValues;
  std::vector<std::string> slotNames;
  std::vector<std::pair<Slot, SpecialRegister>> specialRegisters;

  std::vector<Extent> parameters;
  uint32_t parameterBytes = 0;
  uint32_t localBytes = 0;
  /// With the padding that aligns the dynamic part.
  uint32_t staticSharedBytes = 0;

  std::optional<Dim3> requiredBlock;
  uint64_t maxThreads = kMaxThreads;
  std::optional<Dim3> requiredCluster;
  bool needsCluster = false;
  uint64_t maxCluster = kMaxCluster;
  std::optional<uint64_t> maxRegisters;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_KERNEL_H
