#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/ir/Dialect.h"
#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_KEEPLOADSGUARDED
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

/// Lavapipe counts up to 8 instructions, after it has simplified them.
constexpr size_t kMostShortOps = 24;

bool isShortBranch(Block &block) {
  return isa<scf::IfOp>(block.getParentOp()) &&
         block.getOperations().size() <= kMostShortOps &&
         llvm::all_of(block,
                      [](Operation &op) { return op.getNumRegions() == 0; });
}

/// Values that are computed from the thread's number. There may be others.
SetVector<Value> findDivergent(Value thread) {
  SetVector<Value> values;
  values.insert(thread);
  for (size_t next = 0; next < values.size(); ++next)
    for (Operation *user : values[next].getUsers())
      if (user->getNumRegions() == 0)
        values.insert_range(user->getResults());
  return values;
}

struct KeepLoadsGuarded : impl::KeepLoadsGuardedBase<KeepLoadsGuarded> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    if (entry.getName() != kEntryName)
      return;
    SetVector<Value> divergent = findDivergent(entry.getArgument(kThread));
    entry.walk([&](spirv::LoadOp load) {
      auto pointer = load.getPtr().getDefiningOp<spirv::ConvertUToPtrOp>();
      if (!pointer || divergent.contains(pointer) ||
          !isShortBranch(*load->getBlock()))
        return;
      Builder b(load.getLoc(), load);
      // The record is aligned, which the driver cannot know.
      Bits zero = Bits(b, entry.getArgument(kThread)).resize(64) &
                  (Bits(b, entry.getArgument(kRecord)) & 1);
      load.getPtrMutable().set(b.create<spirv::ConvertUToPtrOp>(
          pointer.getType(), zero | pointer.getOperand()));
    });
  }
};

} // namespace
} // namespace tercet::vulkan
