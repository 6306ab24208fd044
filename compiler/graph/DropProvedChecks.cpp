#include "compiler/graph/Passes.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Ranges.h"
#include "compiler/ir/Sizes.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_DROPPROVEDCHECKS
#include "compiler/graph/Passes.h.inc"

namespace {

void dropChecks(linalg::GenericOp op) {
  Builder b(op.getLoc(), op);
  SmallVector<Index> loops = getLoopSizes(
      op, [&](Value tensor, int64_t dim) { return getSize(b, tensor, dim); });
  Ranges ranges;
  for (linalg::IndexOp index : op.getOps<linalg::IndexOp>())
    if (int64_t size = loops[index.getDim()].getConstant().value_or(0);
        size > 0)
      ranges.assume(index, ConstantIntRanges::fromSigned(APInt(64, 0),
                                                         APInt(64, size - 1)));
  for (CheckIndexOp check :
       llvm::make_early_inc_range(op.getOps<CheckIndexOp>())) {
    auto index = check.getIndex().getDefiningOp<linalg::IndexOp>();
    std::optional<int64_t> size = getConstantIntValue(check.getSize());
    if (size ? *size > 0 && ranges.get(check.getIndex()).umax().ult(*size)
             : index && loops[index.getDim()].getFoldResult() ==
                            OpFoldResult(check.getSize())) {
      check.replaceAllUsesWith(check.getIndex());
      check.erase();
    }
  }
}

struct DropProvedChecks : impl::DropProvedChecksBase<DropProvedChecks> {
  void runOnOperation() override {
    getOperation().walk([](linalg::GenericOp op) {
      if (holdsCheck(op))
        dropChecks(op);
    });
  }
};

} // namespace
} // namespace tercet
