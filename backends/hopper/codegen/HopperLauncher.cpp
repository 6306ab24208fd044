#include "backends/hopper/codegen/HopperLauncher.h"

#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/Ptx.h"
#include "compiler/codegen/KernelInterface.h"

using namespace mlir;

namespace tercet::hopper {

HopperLauncher::HopperLauncher(gpu::HostFunction &host, func::FuncOp kernel,
                               const CompileOptions &options)
    : Launcher(host, kernel, options,
               {.threads = 512,
                .sharedBytes = 32 << 10,
                .hasTensorCores = true,
                .allocateOffset = offsetof(LaunchTable, allocate),
                .launchOffset = offsetof(LaunchTable, launch),
                .countersOffset = offsetof(LaunchTable, getCounters)}) {}

void HopperLauncher::beginBody(Block &) {
  const Launch &launch = launches.back();
  entries.push_back({.name = launch.name,
                     .maxThreads = launch.grid.threads.getConstant().value_or(
                         launch.grid.maxThreads),
                     .updatesInPlace = gpu::updatesInPlace(kernel),
                     .startsEarly = options.isEnabled(kDependentLaunch),
                     .takesRow = options.isEnabled(kReplay)});
  clusters.emplace_back(b, 1);
}

bool HopperLauncher::launchWithRegisters(StringRef name, gpu::Grid grid,
                                         std::optional<int64_t> registers,
                                         function_ref<void()> body) {
  if (!launch(name, grid, body))
    return false;
  entries.back().registers = registers;
  // Its words stay parameters, which take no registers.
  entries.back().takesRow = false;
  return true;
}

void HopperLauncher::launchClusters(StringRef name, gpu::Grid grid,
                                    Index blocksPerCluster,
                                    std::optional<int64_t> registers,
                                    function_ref<void()> body) {
  if (launchWithRegisters(name, grid, registers, body))
    clusters.back() = blocksPerCluster;
}

void HopperLauncher::mapTensor(int64_t slot, Value buffer,
                               ArrayRef<Index> request) {
  Values words = {buffer.getDefiningOp()->getOperand(0)};
  words.append(request.begin(), request.end());
  host.call(offsetof(LaunchTable, mapTensor), {},
            Values{Index(b, slot), host.storeArray(words)});
}

Index HopperLauncher::getBlock() { return toIndex(b, getBlockId(b)); }
Index HopperLauncher::getThread() { return toIndex(b, getThreadId(b)); }

Value HopperLauncher::shuffle(Value word, int64_t mask) {
  return exchangeWith(b, word, mask);
}

void HopperLauncher::synchronize() { emitPtx(b, "bar.sync 0;"); }

/// A barrier does not wait for a thread that has ended, nor count it.
void HopperLauncher::synchronizeOrLeave(Index threads) {
  Bits left(b, emitPtx(b, "barrier.red.popc.u32 $0, 0, $1;", flag(b, true),
                       b.getI32Type())[0]);
  b.create<RequireOp>(left.equals(Value(toInt32(b, threads))), "",
                      ValueRange());
}

Value HopperLauncher::addAtomically(Value counters, Index which, Value amount) {
  return emitPtx(
      b, "atom.acq_rel.gpu.global.add.u32 $0, [$1], $2;",
      Values{getGlobalAddress(b, counters) + toWord(b, which * 4), amount},
      b.getI32Type())[0];
}

Value HopperLauncher::addDot(Value x, Value y, Value sum) {
  return compute(b, "dp4a.s32.s32", {x, y, sum});
}

Index HopperLauncher::adopt(size_t ordinal, gpu::Entry &entry,
                            ModuleOp library) {
  if (launches[ordinal].grid.blocks.getConstant() &&
      llvm::all_of(entry.parameters, [](const gpu::Entry::Parameter &each) {
        return each.buffer.has_value();
      }))
    entries[ordinal].takesRow = false;
  entries[ordinal].adopt(entry, library, options.isEnabled(kAlignment));
  return clusters[ordinal];
}

} // namespace tercet::hopper
