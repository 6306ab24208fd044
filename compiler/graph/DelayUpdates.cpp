#include "compiler/graph/Passes.h"
#include "compiler/graph/Views.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_DELAYUPDATES
#include "compiler/graph/Passes.h.inc"

namespace {

/// The last op of `last`'s block that uses `tensor` or a view of it, or else
/// `last`.
Operation *findLastUser(Value tensor, Operation *last) {
  for (Operation *user : tensor.getUsers()) {
    if (isView(user))
      last = findLastUser(user->getResult(0), last);
    else if (Operation *op = last->getBlock()->findAncestorOpInBlock(*user);
             op && last->isBeforeInBlock(op))
      last = op;
  }
  return last;
}

void delay(DispatchOp op) {
  Operation *last = op;
  for (int64_t tied : op.getTied())
    if (tied != -1)
      if (Value tensor = skipViews(op.getTensors()[tied]);
          !tensor.getDefiningOp<tensor::EmptyOp>())
        last = findLastUser(tensor, last);
  if (last == op || last->hasTrait<OpTrait::IsTerminator>())
    return;
  if (llvm::all_of(op->getUsers(), [&](Operation *user) {
        return last->isBeforeInBlock(
            op->getBlock()->findAncestorOpInBlock(*user));
      }))
    op->moveAfter(last);
}

struct DelayUpdates : impl::DelayUpdatesBase<DelayUpdates> {
  void runOnOperation() override {
    SmallVector<DispatchOp> dispatches;
    getOperation().walk([&](DispatchOp op) { dispatches.push_back(op); });
    llvm::for_each(llvm::reverse(dispatches), delay);
  }
};

} // namespace
} // namespace tercet
