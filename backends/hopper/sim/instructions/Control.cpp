// Branches, calls and exits.

#include "backends/hopper/sim/instructions/Families.h"

#include <cstring>

namespace tercet::sim {
namespace {

using Copies = std::vector<std::pair<Extent, Extent>>;

void copyLocal(Warp &warp, int lane, const Copies &copies) {
  for (auto [from, to] : copies)
    std::memmove(warp.getLocal(lane) + to.offset,
                 warp.getLocal(lane) + from.offset, to.size);
}

Action decodeBranch(Decoder &d) {
  // `.uni` is only a hint to hardware, and LLVM and Triton give it freely.
  d.take("uni");
  if (d.name == "bra")
    return [target = d.linker.findLabel(d.next().name)](
               Warp &warp, Mask lanes) { warp.jump(lanes, target); };
  d.require(d.take("idx"));
  Slot index = d.in(kB32);
  return [=, targets = d.linker.findTargets(d.next().name)](Warp &warp,
                                                            Mask lanes) {
    std::map<uint32_t, Mask> groups;
    forLanes(lanes, [&](int l) {
      auto position = static_cast<uint32_t>(warp[index][l]);
      if (position >= targets.size())
        fail(CUDA_ERROR_INVALID_PC, "there is no target ", position);
      groups[targets[position]] |= only(l);
    });
    for (auto [target, group] : groups)
      warp.jump(group, target);
  };
}

/// Pairs each of the caller's variables with the callee's.
Copies pairUp(Decoder &d, const std::vector<ptx::Operand> &given,
              const ptx::Function &callee,
              const std::vector<std::string> &names) {
  d.require(given.size() == names.size(), "it does not match the function");
  Copies pairs;
  for (size_t i = 0; i < names.size(); ++i) {
    Linker::Symbol own = d.linker.findSymbol(given[i].name);
    Linker::Symbol other = d.linker.place(
        &callee, callee.scopes[0].variables.at(names[i]), names[i]);
    d.require(own.space == Space::Local && own.extent.size == other.extent.size,
              given[i].name + " does not match the function");
    pairs.emplace_back(own.extent, other.extent);
  }
  return pairs;
}

Action decodeCall(Decoder &d) {
  d.take("uni");
  ptx::Operand first = d.next();
  bool hasResults = first.kind == ptx::Operand::Kind::List;
  Linker::Routine callee =
      d.linker.getRoutine(hasResults ? d.next().name : first.name);
  const ptx::Function &function = *callee.function;
  d.require(!function.isEntry, "an entry cannot be called");
  Copies arguments =
      pairUp(d, d.hasOperand() ? d.next().parts : std::vector<ptx::Operand>(),
             function, function.parameters);

  Kernel &kernel = d.linker.kernel;
  CallSite &site = kernel.callSites.emplace_back(kernel.code.size() + 1);
  for (auto [own, other] : pairUp(d, first.parts, function, function.results))
    site.results.emplace_back(other, own);
  return [=, number = kernel.callSites.size()](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      if (std::exchange(warp[callee.caller][l], number) != 0)
        fail(CUDA_ERROR_NOT_SUPPORTED, "recursion is not modelled");
      copyLocal(warp, l, arguments);
    });
    warp.jump(lanes, callee.start);
  };
}

Action decodeReturn(Decoder &d) {
  d.take("uni");
  if (d.name == "exit" || d.linker.routine.function->isEntry)
    return [](Warp &warp, Mask lanes) { warp.exit(lanes); };
  return [caller = d.linker.routine.caller](Warp &warp, Mask lanes) {
    std::map<uint32_t, Mask> groups;
    forLanes(lanes, [&](int l) {
      const CallSite &site =
          warp.kernel.callSites[std::exchange(warp[caller][l], 0) - 1];
      copyLocal(warp, l, site.results);
      groups[site.next] |= only(l);
    });
    for (auto [target, group] : groups)
      warp.jump(group, target);
  };
}

} // namespace

Action decodeControl(Decoder &d) {
  if (d.isAmong({"bra", "brx"}))
    return decodeBranch(d);
  if (d.name == "call")
    return decodeCall(d);
  if (d.isAmong({"ret", "exit"}))
    return decodeReturn(d);
  if (d.name == "trap")
    return [](Warp &, Mask) { fail(CUDA_ERROR_LAUNCH_FAILED, "it traps"); };
  if (d.name == "nanosleep" && d.take("u32")) {
    d.in(kB32);
    // It may sleep for no time at all.
    return [](Warp &, Mask) {};
  }
  if (d.name == "griddepcontrol" && d.take("wait"))
    return [](Warp &warp, Mask) { warp.block.hasWaited = true; };
  if (d.name == "griddepcontrol" && d.take("launch_dependents"))
    return [](Warp &warp, Mask) {
      warp.launch.activity->releasesEarly |= !warp.block.hasWaited;
    };
  return {};
}

} // namespace tercet::sim
