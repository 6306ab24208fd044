#include "backends/hopper/codegen/HopperLauncher.h"

#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/Ptx.h"

using namespace mlir;

namespace tercet::hopper {

HopperLauncher::HopperLauncher(gpu::HostFunction &host, func::FuncOp kernel,
                               const CompileOptions &options)
    : Launcher(host, kernel, options,
               {.threads = 512,
                .sharedBytes = 32 << 10,
                .hasTensorCores = true,
                .allocateOffset = offsetof(LaunchTable, allocate),
                .launchOffset = offsetof(LaunchTable, launch)}) {}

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

void HopperLauncher::launchClusters(StringRef name, gpu::Grid grid,
                                    Index blocksPerCluster,
                                    std::optional<int64_t> registers,
                                    function_ref<void()> body) {
  if (!launch(name, grid, body))
    return;
  entries.back().registers = registers;
  // Its tensor maps hold its sizes anyway, and it has no registers to spare.
  entries.back().takesRow = false;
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
