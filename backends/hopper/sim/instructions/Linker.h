#ifndef TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_LINKER_H
#define TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_LINKER_H

#include "backends/hopper/sim/instructions/Type.h"
#include "backends/hopper/sim/machine/Spaces.h"
#include "backends/hopper/sim/ptx/Syntax.h"

#include <deque>

namespace tercet::sim {

/// The addresses of a module's `.global` and `.const` variables.
using Globals = ptx::ByName<uint64_t>;

Type getType(const ptx::Variable &variable);
uint64_t countBytes(const ptx::Variable &variable);
/// The bits of a number that is written where `type` is wanted.
uint64_t toBits(const ptx::Operand &number, Type type);

/// Gives the names that one entry uses their slots and addresses. No function
/// is recursive, so each has its own registers and its own local memory.
class Linker {
public:
  struct Routine {
    const ptx::Function *function;
    uint32_t start;
    /// Holds 1 + the call site while a lane is inside, and otherwise 0.
    Slot caller;
  };
  struct Symbol {
    Space space;
    /// Holds the address.
    Slot slot;
    Extent extent;
  };

  /// Throws a `Fault` for an instruction that it does not know.
  static Kernel link(const ptx::Module &module, const std::string &entry,
                     const Globals &globals);

  // Each of these looks from the current statement.

  /// A register's slot and width.
  std::optional<std::pair<Slot, int>> findRegister(std::string_view name);
  std::optional<Slot> findSpecialRegister(std::string_view name);
  Symbol findSymbol(std::string_view name);
  uint32_t findLabel(std::string_view name) const;
  std::vector<uint32_t> findTargets(std::string_view name) const;

  Routine getRoutine(std::string_view name);
  Symbol place(const ptx::Function *owner, const ptx::Variable &variable,
               std::string_view name);
  Slot getConstant(uint64_t value);
  Slot addSlot(std::string name, uint64_t value);

  Kernel kernel;
  Routine routine{};
  const ptx::Statement *statement = nullptr;

private:
  Linker(const ptx::Module &module, const Globals &globals)
      : module(module), globals(globals) {}

  template <typename T>
  const T *lookUp(ptx::ByName<T> ptx::Scope::*table,
                  std::string_view name) const;
  void readDirectives(const ptx::Function &entry);
  void placeDynamicShared();

  const ptx::Module &module;
  const Globals &globals;
  std::deque<Routine> routines;
  std::map<std::pair<const ptx::Variable *, uint64_t>, Slot> registers;
  std::map<const ptx::Variable *, Symbol> symbols;
  std::map<uint64_t, Slot> constants;
  ptx::ByName<Slot> specialRegisters;
  std::vector<const ptx::Variable *> dynamicShared;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_LINKER_H
