#include "backends/hopper/codegen/HopperLauncher.h"

#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/Ptx.h"
#include "compiler/codegen/Alignment.h"

using namespace mlir;

namespace tercet::hopper {
void HopperLauncher::launchClusters(StringRef name, gpu::Grid grid,
                                    Index blocksPerCluster,
                                    std::optional<int64_t> registers,
                                    function_ref<void()> body) {
  if (grid.blocks.is(0))
    return;
  auto op = b.create<scf::ExecuteRegionOp>(TypeRange());
  entries.push_back(
      {.name = (kernel.getName() + "_" + name + Twine(entries.size())).str(),
       .body = op,
       .maxThreads = grid.threads.getConstant().value_or(grid.maxThreads),
       .registers = registers,
       .updatesInPlace = gpu::updatesInPlace(kernel)});
  grids.push_back({grid.blocks, grid.threads, blocksPerCluster});
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&op.getRegion());
  body();
  b.create<scf::YieldOp>();
}

void HopperLauncher::mapTensor(int64_t slot, Value buffer,
                               ArrayRef<Index> request) {
  Values words = {buffer.getDefiningOp()->getOperand(0)};
  words.append(request.begin(), request.end());
  host.call(offsetof(LaunchTable, mapTensor), {},
            Values{Index(b, slot), host.storeArray(words)});
}

Value HopperLauncher::allocateScratch(Type element, Index count) {
  return host.allocate(offsetof(LaunchTable, allocate), element, count);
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

std::vector<Entry> HopperLauncher::finish(ModuleOp module) {
  b.create<func::ReturnOp>();
  AlignmentAnalysis analysis(host.function);
  for (auto [ordinal, entry, grid] : llvm::enumerate(entries, grids)) {
    Values words = entry.outline(
        module, options.isEnabled(kAlignment) ? &analysis : nullptr);
    b.setInsertionPoint(entry.body);
    host.call(offsetof(LaunchTable, launch), {},
              Values{Index(b, static_cast<int64_t>(ordinal)), grid[0], grid[1],
                     grid[2], Index(b, std::ssize(words)),
                     host.storeArray(words)});
    entry.body.erase();
  }
  host.eraseReferences();
  return entries;
}

} // namespace tercet::hopper
