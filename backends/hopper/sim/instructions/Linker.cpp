#include "backends/hopper/sim/instructions/Linker.h"

#include "backends/hopper/sim/instructions/Families.h"

#include "absl/strings/numbers.h"

#include <algorithm>
#include <set>

namespace tercet::sim {

/// What a register holds before it is written. It is NaN in every float type.
constexpr uint64_t kUnwritten = 0x7FFF'7FFF'7FFF'7FFF;

Type getType(const ptx::Variable &variable) {
  const Type *type = Type::find(variable.type);
  if (!type)
    failPtx(variable.line, "unknown type .", variable.type);
  return *type;
}

uint64_t countBytes(const ptx::Variable &variable) {
  return variable.count * getType(variable).getBytes();
}

uint64_t toBits(const ptx::Operand &number, Type type) {
  using Kind = ptx::Operand::Kind;
  if (number.kind == Kind::Integer)
    return type.bits == 1 ? number.number != 0 : number.number;
  const Format &written = number.kind == Kind::Single ? kF32 : kF64;
  return !type.format || type.format == &written
             ? number.number
             : type.format->encode(written.decode(number.number));
}

template <typename T>
const T *Linker::lookUp(ptx::ByName<T> ptx::Scope::*table,
                        std::string_view name) const {
  const std::vector<ptx::Scope> &scopes = routine.function->scopes;
  for (std::optional at = statement->scope; at; at = scopes[*at].parent)
    if (auto found = (scopes[*at].*table).find(name);
        found != (scopes[*at].*table).end())
      return &found->second;
  return nullptr;
}

Slot Linker::addSlot(std::string name, uint64_t value) {
  kernel.slotNames.push_back(std::move(name));
  kernel.initialValues.push_back(value);
  return kernel.slotNames.size() - 1;
}

Slot Linker::getConstant(uint64_t value) {
  auto [entry, isNew] = constants.try_emplace(value);
  if (isNew)
    entry->second = addSlot(hex(value), value);
  return entry->second;
}

std::optional<std::pair<Slot, int>>
Linker::findRegister(std::string_view name) {
  size_t digits = name.find_last_not_of("0123456789") + 1;
  uint64_t number = 0;
  std::string range = absl::SimpleAtoi(name.substr(digits), &number)
                          ? absl::StrCat(name.substr(0, digits), "<>")
                          : "";
  const std::vector<ptx::Scope> &scopes = routine.function->scopes;
  for (std::optional at = statement->scope; at; at = scopes[*at].parent)
    for (std::string_view key : {name, std::string_view(range)}) {
      auto found = scopes[*at].variables.find(key);
      if (found == scopes[*at].variables.end() ||
          number >= found->second.registers.value_or(number + 1))
        continue;
      const ptx::Variable &variable = found->second;
      if (variable.space != "reg")
        return std::nullopt;
      auto [entry, isNew] = registers.try_emplace({&variable, number});
      if (isNew)
        entry->second = addSlot(std::string(name), kUnwritten);
      return std::pair(entry->second, getType(variable).getBits());
    }
  return std::nullopt;
}

std::optional<Slot> Linker::findSpecialRegister(std::string_view name) {
  if (auto known = specialRegisters.find(name); known != specialRegisters.end())
    return known->second;
  SpecialRegister read = decodeSpecialRegister(name);
  if (!read)
    return std::nullopt;
  Slot slot = addSlot(std::string(name), 0);
  kernel.specialRegisters.emplace_back(slot, read);
  return specialRegisters[std::string(name)] = slot;
}

Linker::Symbol Linker::findSymbol(std::string_view name) {
  if (const ptx::Variable *variable = lookUp(&ptx::Scope::variables, name))
    return place(routine.function, *variable, name);
  auto found = module.variables.find(name);
  if (found == module.variables.end())
    failPtx(statement->line, name, " is not declared, or is not modelled");
  return place(nullptr, found->second, name);
}

/// Adds the variable to the `used` bytes of a space.
static Extent append(const ptx::Variable &variable, uint32_t &used,
                     uint32_t limit) {
  uint64_t alignment =
      std::max<uint64_t>(variable.alignment, getType(variable).getBytes());
  uint64_t offset = (used + alignment - 1) / alignment * alignment;
  uint64_t end = offset + countBytes(variable);
  if (end > limit)
    failPtx(variable.line, end, " bytes of .", variable.space,
            " are past the limit of ", limit);
  used = end;
  return {static_cast<uint32_t>(offset), static_cast<uint32_t>(end - offset)};
}

Linker::Symbol Linker::place(const ptx::Function *owner,
                             const ptx::Variable &variable,
                             std::string_view name) {
  if (auto known = symbols.find(&variable); known != symbols.end())
    return known->second;
  Symbol symbol{Space::Local};
  uint64_t base = 0;
  if (variable.space == "shared") {
    symbol.space = Space::Shared;
    base = kReservedShared;
    if (variable.count == 0)
      dynamicShared.push_back(&variable);
    else
      symbol.extent =
          append(variable, kernel.staticSharedBytes, kDefaultShared);
  } else if (!owner && globals.contains(name)) {
    symbol.space = Space::Global;
    base = globals.find(name)->second;
  } else if (!owner ||
             (variable.space != "local" && variable.space != "param")) {
    failPtx(variable.line, "a .", variable.space,
            " variable here is not modelled");
  } else if (owner->isEntry && std::ranges::count(owner->parameters, name)) {
    symbol.space = Space::Parameter;
    symbol.extent = append(variable, kernel.parameterBytes, kMaxParameterBytes);
  } else {
    symbol.extent = append(variable, kernel.localBytes, kMaxLocal);
  }
  symbol.slot = addSlot(std::string(name), base + symbol.extent.offset);
  return symbols[&variable] = symbol;
}

void Linker::placeDynamicShared() {
  for (const ptx::Variable *variable : dynamicShared)
    append(*variable, kernel.staticSharedBytes, kMaxShared);
  for (const ptx::Variable *variable : dynamicShared)
    kernel.initialValues[symbols[variable].slot] += kernel.staticSharedBytes;
}

uint32_t Linker::findLabel(std::string_view name) const {
  const size_t *position = lookUp(&ptx::Scope::labels, name);
  if (!position)
    failPtx(statement->line, "there is no label ", name);
  return routine.start + *position;
}

std::vector<uint32_t> Linker::findTargets(std::string_view name) const {
  const auto *labels = lookUp(&ptx::Scope::targetLists, name);
  if (!labels)
    failPtx(statement->line, "there is no list of targets ", name);
  std::vector<uint32_t> targets;
  for (const std::string &label : *labels)
    targets.push_back(findLabel(label));
  return targets;
}

Linker::Routine Linker::getRoutine(std::string_view name) {
  auto found = module.functions.find(name);
  if (found == module.functions.end())
    failPtx(statement->line, "the module does not define the function ", name);
  uint32_t start = 0;
  for (const Routine &known : routines) {
    if (known.function == &found->second)
      return known;
    start += known.function->statements.size();
  }
  return routines.emplace_back(&found->second, start, addSlot("", 0));
}

void Linker::readDirectives(const ptx::Function &entry) {
  for (const auto &[name, numbers] : entry.directives) {
    Dim3 sizes = {1, 1, 1};
    std::copy_n(numbers.begin(), std::min(numbers.size(), sizes.size()),
                sizes.begin());
    if (name == "reqntid")
      kernel.requiredBlock = sizes;
    else if (name == "maxntid")
      kernel.maxThreads = std::min(kernel.maxThreads, getVolume(sizes));
    else if (name == "reqnctapercluster")
      kernel.requiredCluster = sizes;
    else if (name == "explicitcluster")
      kernel.needsCluster = true;
    else if (name == "maxclusterrank")
      kernel.maxCluster = sizes[0];
    else if (name == "maxnreg")
      kernel.maxRegisters = sizes[0];
    else if (name != "minnctapersm")
      failPtx(entry.line, "unknown directive .", name);
  }
}

Kernel Linker::link(const ptx::Module &module, const std::string &entry,
                    const Globals &globals) {
  Linker linker(module, globals);
  Kernel &kernel = linker.kernel;
  kernel.name = entry;
  const ptx::Function &function = *linker.getRoutine(entry).function;
  linker.readDirectives(function);
  for (const std::string &name : function.parameters)
    kernel.parameters.push_back(
        linker.place(&function, function.scopes[0].variables.at(name), name)
            .extent);

  std::set<Slot> ofWgmmas;
  // Decoding a call adds its function to the list.
  for (size_t i = 0; i < linker.routines.size(); ++i) {
    linker.routine = linker.routines[i];
    for (const ptx::Statement &statement :
         linker.routine.function->statements) {
      linker.statement = &statement;
      Decoder decoder(linker, module.target);
      kernel.code.push_back(decoder.decode());
      ofWgmmas.insert(decoder.ofWgmma.begin(), decoder.ofWgmma.end());
    }
  }
  for (Instruction &instruction : kernel.code)
    std::erase_if(instruction.wgmmaRegisters,
                  [&](Slot slot) { return !ofWgmmas.contains(slot); });
  linker.placeDynamicShared();
  return std::move(kernel);
}

} // namespace tercet::sim
