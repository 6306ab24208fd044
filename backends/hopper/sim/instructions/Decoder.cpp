#include "backends/hopper/sim/instructions/Families.h"

#include "absl/strings/str_split.h"

#include <algorithm>

namespace tercet::sim {

using Kind = ptx::Operand::Kind;

Decoder::Decoder(Linker &linker, std::string_view target)
    : linker(linker), statement(*linker.statement), target(target),
      modifiers(absl::StrSplit(statement.opcode, '.')),
      instruction{.line = statement.line, .opcode = statement.opcode} {
  name = modifiers.front();
  modifiers.erase(modifiers.begin());
}

Instruction Decoder::decode() {
  if (statement.guard)
    instruction.guard = toPredicate(*statement.guard);
  for (auto *family :
       {decodeMove, decodeIntegerArithmetic, decodeFloatArithmetic, decodeBits,
        decodeComparison, decodeConversion, decodeMemoryAccess, decodeControl,
        decodeExchange, decodeBarrier, decodeMbarrier, decodeBulkCopy,
        decodeAsyncCopy, decodeMatrixAccess, decodeMma, decodeWgmma})
    if ((instruction.action = family(*this)))
      break;
  require(instruction.action != nullptr);
  if (!modifiers.empty())
    reject(absl::StrCat(".", modifiers.front(), " is not modelled"));
  require(!hasOperand(), "it has too many operands");
  return std::move(instruction);
}

void Decoder::reject(std::string_view why) const {
  failPtx(statement.line, "unknown instruction ", statement.opcode,
          why.empty() ? "" : ": ", why);
}

void Decoder::requireSm90a() const {
  require(target == "sm_90a", "it needs .target sm_90a");
}

bool Decoder::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

bool Decoder::take(std::string_view modifier) {
  return !takeAny({modifier}).empty();
}

std::string_view
Decoder::takeAny(std::initializer_list<std::string_view> choices) {
  auto found = std::ranges::find_first_of(modifiers, choices);
  if (found == modifiers.end())
    return {};
  std::string_view modifier = *found;
  modifiers.erase(found);
  return modifier;
}

std::string_view Decoder::takeStarting(std::string_view prefix) {
  for (std::string_view modifier : modifiers)
    if (modifier.starts_with(prefix))
      return takeAny({modifier}).substr(prefix.size());
  return {};
}

const Type *Decoder::peekType() const {
  auto found = std::ranges::find_if(modifiers, Type::find);
  return found == modifiers.end() ? nullptr : Type::find(*found);
}

Type Decoder::takeType() {
  const Type *type = peekType();
  require(type, "it lacks a type that is modelled");
  take(type->name);
  return *type;
}

Space Decoder::takeSpace() {
  std::string_view space =
      takeAny({"global", "const", "shared", "shared::cta", "shared::cluster",
               "local", "param", "param::entry", "param::func"});
  return space.empty()                 ? Space::Generic
         : space == "shared::cluster"  ? Space::ClusterShared
         : space.starts_with("shared") ? Space::Shared
         : space.starts_with("param")  ? Space::Parameter
         : space == "local"            ? Space::Local
                                       : Space::Global;
}

std::optional<Rounding> Decoder::takeRounding(std::string_view suffix) {
  using enum Rounding;
  for (auto [mode, rounding] :
       {std::pair{"rn", Even}, {"rz", Zero}, {"rm", Down}, {"rp", Up}})
    if (take(absl::StrCat(mode, suffix)))
      return rounding;
  return std::nullopt;
}

bool Decoder::isVector(size_t ahead) const {
  return position + ahead < statement.operands.size() &&
         statement.operands[position + ahead].kind == Kind::Vector;
}

const ptx::Operand &Decoder::next() {
  require(hasOperand(), "it has too few operands");
  return statement.operands[position++];
}

std::optional<std::pair<Slot, int>>
Decoder::useRegister(std::string_view name) {
  auto found = linker.findRegister(name);
  if (found)
    instruction.wgmmaRegisters.push_back(found->first);
  return found;
}

Slot Decoder::toInput(const ptx::Operand &operand, Type type) {
  if (operand.kind == Kind::Integer || operand.kind == Kind::Single ||
      operand.kind == Kind::Double)
    return linker.getConstant(toBits(operand, type));
  require(operand.kind == Kind::Name && !operand.isNegated &&
              operand.number == 0,
          "an operand must be a register, a variable or a number");
  if (auto found = useRegister(operand.name)) {
    require(found->second >= type.getBits(), operand.name + " is too narrow");
    return found->first;
  }
  if (auto special = linker.findSpecialRegister(operand.name))
    return *special;
  return linker.findSymbol(operand.name).slot;
}

Slots Decoder::toInputs(const ptx::Operand &operand, Type type) {
  if (operand.kind != Kind::Vector)
    return {toInput(operand, type)};
  Slots slots;
  for (const ptx::Operand &part : operand.parts)
    slots.push_back(toInput(part, type));
  return slots;
}

Slot Decoder::toOutput(const ptx::Operand &operand) {
  if (operand.name == "_")
    return linker.addSlot("_", 0);
  auto found = useRegister(operand.name);
  require(found && !operand.isNegated && operand.number == 0,
          "a result must be a declared register");
  return found->first;
}

Slots Decoder::outs() {
  if (!isVector())
    return {out()};
  Slots slots;
  for (const ptx::Operand &part : next().parts)
    slots.push_back(toOutput(part));
  return slots;
}

std::pair<Slot, Slot> Decoder::outPair() {
  const ptx::Operand &operand = next();
  if (operand.kind != Kind::Pair)
    return {toOutput(operand), toOutput({Kind::Name, "_"})};
  return {toOutput(operand.parts[0]), toOutput(operand.parts[1])};
}

Predicate Decoder::toPredicate(const ptx::Operand &operand) {
  ptx::Operand plain = operand;
  plain.isNegated = false;
  return {toInput(plain, kPred), operand.isNegated};
}

uint64_t Decoder::constant() {
  const ptx::Operand &operand = next();
  require(operand.kind == Kind::Integer, "an operand must be an integer");
  return operand.number;
}

Address Decoder::toAddress(const ptx::Operand &operand, Space space) {
  require(operand.kind == Kind::Address && operand.parts.size() == 1,
          "an operand must be an address");
  const ptx::Operand &base = operand.parts[0];
  if (base.kind == Kind::Integer)
    return {space, linker.getConstant(base.number)};
  if (auto found = useRegister(base.name))
    return {space, found->first, found->second, base.number};
  Linker::Symbol symbol = linker.findSymbol(base.name);
  return {symbol.space, symbol.slot, 64, base.number};
}

std::pair<Address, Slots> Decoder::tensorAddress() {
  ptx::Operand operand = next();
  require(operand.parts.size() == 2, "a tensor map needs coordinates");
  Slots coordinates = toInputs(operand.parts[1], kB32);
  operand.parts.pop_back();
  return {toAddress(operand, Space::Generic), coordinates};
}

Slot Decoder::members() { return *(instruction.members = in(kB32)); }

void Decoder::markWgmma(const Slots &slots) {
  for (Slot slot : slots)
    if (std::erase(instruction.wgmmaRegisters, slot))
      ofWgmma.push_back(slot);
}

} // namespace tercet::sim
