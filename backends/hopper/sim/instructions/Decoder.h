#ifndef TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_DECODER_H
#define TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_DECODER_H

#include "backends/hopper/sim/instructions/Linker.h"

#include <algorithm>

namespace tercet::sim {

using Slots = std::vector<Slot>;

struct Address {
  uint64_t get(Warp &warp, int lane) const {
    return truncate(warp[base][lane], bits) + offset;
  }
  /// For an access that must be aligned to its size.
  Place locate(Warp &warp, int lane, uint64_t size) const {
    return sim::locate(warp, lane, space, get(warp, lane), size, size);
  }
  Place locateShared(Warp &warp, int lane, uint64_t size,
                     uint64_t alignment) const {
    return sim::locateShared(warp, lane, space, get(warp, lane), size,
                             alignment);
  }

  Space space;
  Slot base;
  int bits = 64;
  uint64_t offset = 0;
};

/// Turns the linker's current statement into an instruction. A family takes the
/// modifiers and the operands that it knows, and any that is left over makes
/// the instruction an unknown one.
class Decoder {
public:
  Decoder(Linker &linker, std::string_view target);
  Instruction decode();

  bool isAmong(std::initializer_list<std::string_view> names) const {
    return std::ranges::find(names, name) != names.end();
  }
  [[noreturn]] void reject(std::string_view why = "") const;
  void require(bool holds, std::string_view why = "") const {
    if (!holds)
      reject(why);
  }
  void requireSm90a() const;

  // Modifiers, wherever they stand.

  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  /// The first that is there, or an empty one.
  std::string_view takeAny(std::initializer_list<std::string_view> choices);
  /// The first that starts with `prefix`, less that.
  std::string_view takeStarting(std::string_view prefix);
  /// The first type, or null.
  const Type *peekType() const;
  Type takeType();
  /// The first space, and otherwise `Generic`.
  Space takeSpace();
  std::optional<Rounding> takeRounding(std::string_view suffix = "");

  // Operands, in order.

  bool hasOperand() const { return position < statement.operands.size(); }
  /// Whether the operand so many after the next is `{...}`.
  bool isVector(size_t ahead = 0) const;
  const ptx::Operand &next();

  Slot toInput(const ptx::Operand &operand, Type type);
  Slot in(Type type) { return toInput(next(), type); }
  Slot out() { return toOutput(next()); }
  Predicate predicate() { return toPredicate(next()); }
  /// Those of a vector, or one alone.
  Slots ins(Type type) { return toInputs(next(), type); }
  Slots outs();
  /// `a|b`, or `a` and a sink.
  std::pair<Slot, Slot> outPair();
  uint64_t constant();
  Address address(Space space) { return toAddress(next(), space); }
  /// With the coordinates that follow it in the brackets.
  std::pair<Address, Slots> tensorAddress();

  /// Has the instruction wait for the lanes in the mask that comes next.
  Slot members();
  /// Has it wait for all lanes.
  void align() { instruction.members = linker.getConstant(kAllLanes); }
  /// Leaves it to the action to check its use of `slots`.
  void markWgmma(const Slots &slots);

  /// Takes an output and inputs of these types, and computes lane by lane.
  template <typename Compute, typename... Types>
  Action map(Compute compute, Types... types) {
    Slot result = out();
    std::array inputs{in(types)...};
    return [=](Warp &warp, Mask lanes) {
      std::apply(
          [&](auto... slots) {
            forLanes(lanes, [&](int lane) {
              warp[result][lane] = compute(warp[slots][lane]...);
            });
          },
          inputs);
    };
  }

  Linker &linker;
  const ptx::Statement &statement;
  std::string_view name;
  Slots ofWgmma;

private:
  Slots toInputs(const ptx::Operand &operand, Type type);
  Slot toOutput(const ptx::Operand &operand);
  Predicate toPredicate(const ptx::Operand &operand);
  Address toAddress(const ptx::Operand &operand, Space space);
  std::optional<std::pair<Slot, int>> useRegister(std::string_view name);

  std::string_view target;
  std::vector<std::string_view> modifiers;
  size_t position = 0;
  Instruction instruction;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_DECODER_H
