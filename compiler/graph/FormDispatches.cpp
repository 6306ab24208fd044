#include "compiler/graph/Compounds.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Views.h"
#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_FORMDISPATCHES
#include "compiler/graph/Passes.h.inc"

namespace {

/// Whether the updates can be computed as they are written. An op that reads
/// the destination would force a copy of it, and one that fails would leave it
/// half written.
bool canComputeInPlace(ScatterOp op) {
  auto producer = op.getUpdates().getDefiningOp<GenericOp>();
  Value destination = skipViews(op.getDestination());
  auto isObstacle = [&](Operation *step) {
    return isa<CheckIndexOp, RequireOp>(step) ||
           llvm::any_of(step->getOperands(), [&](Value operand) {
             return skipViews(operand) == destination;
           });
  };
  return producer && !producer
                          .walk([&](Operation *step) {
                            return isObstacle(step) ? WalkResult::interrupt()
                                                    : WalkResult::advance();
                          })
                          .wasInterrupted();
}

/// The elements that an op writes into another tensor always come from an
/// elementwise op of the same kernel, if only from a copy.
KernelGroup groupUpdate(OpOperand &elements, bool mayFuse) {
  Operation *op = elements.getOwner();
  Operation *source = elements.get().getDefiningOp();
  if (!mayFuse || !isa_and_present<GenericOp>(source) ||
      source->getBlock() != op->getBlock() || !source->hasOneUse() ||
      source->getNumResults() != 1 || !isElementwise(cast<GenericOp>(source))) {
    Builder b(op->getLoc(), op);
    auto type = cast<RankedTensorType>(elements.get().getType());
    AffineMap identity = b.getMultiDimIdentityMap(type.getRank());
    source = b.create<GenericOp>(
        type, elements.get(), createEmpty(b, type, getSizes(b, elements.get())),
        ArrayRef{identity, identity},
        SmallVector<utils::IteratorType>(type.getRank(),
                                         utils::IteratorType::parallel),
        [](OpBuilder &body, Location loc, ValueRange elements) {
          body.create<linalg::YieldOp>(loc, elements[0]);
        });
    elements.set(source->getResult(0));
  }
  return {source, op};
}

/// Gives every op that computes a tensor a kernel.
SmallVector<KernelGroup> findKernels(ModuleOp module, bool fuse) {
  SmallVector<Operation *> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isKernelOp(op) &&
        !isa<GenericOp, ScatterOp, tensor::InsertSliceOp>(op))
      return WalkResult::advance();
    ops.push_back(op);
    return WalkResult::skip();
  });
  // From the end, an update comes before the op that it takes with it.
  SmallVector<KernelGroup> groups;
  DenseSet<Operation *> taken;
  for (Operation *op : llvm::reverse(ops)) {
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      groups.push_back(groupUpdate(insert.getSourceMutable(), fuse));
    else if (auto scatter = dyn_cast<ScatterOp>(op))
      groups.push_back(groupUpdate(scatter.getUpdatesMutable(),
                                   fuse && canComputeInPlace(scatter)));
    else if (!taken.contains(op))
      groups.push_back({op});
    taken.insert(groups.back().front());
  }
  std::ranges::reverse(groups);
  return groups;
}

struct FormDispatches : impl::FormDispatchesBase<FormDispatches> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<KernelGroup> groups = findKernels(getOperation(), fuse);
    if (compounds)
      formCompounds(groups);
    // Reductions copy the fills that they start from, so fills go last, and
    // only if something still needs them.
    auto isFill = [](const KernelGroup &group) {
      return group.size() == 1 && getFillValue(group[0]->getResult(0));
    };
    std::ranges::stable_partition(groups, std::not_fn(isFill));
    Outliner outliner(getOperation());
    for (const KernelGroup &group : groups) {
      if (isFill(group) && group[0]->use_empty())
        group[0]->erase();
      else
        outliner.outline(group);
    }
  }
};

} // namespace
} // namespace tercet
