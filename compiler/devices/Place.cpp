#include "compiler/devices/Affinity.h"
#include "compiler/devices/Passes.h"
#include "compiler/graph/Views.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Placement.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_PLACE
#include "compiler/devices/Passes.h.inc"

namespace {

Value skipTransfers(Value tensor) {
  while (auto transfer = tensor.getDefiningOp<TransferOp>())
    tensor = transfer.getSource();
  return tensor;
}

/// Making it again costs less than sending it.
bool isFree(Value tensor) {
  tensor = skipViews(tensor);
  return isa_and_present<arith::ConstantOp, tensor::EmptyOp>(
             tensor.getDefiningOp()) ||
         getFillValue(tensor);
}

class Supplier {
public:
  explicit Supplier(const Affinity &affinity) : affinity(affinity) {}

  Value supply(Value tensor, int64_t device) {
    int64_t home = affinity.getHome(tensor);
    if (home == device || home == Affinity::kUnknown)
      return tensor;
    if (Value known = copies.lookup({tensor, device}))
      return known;
    OpBuilder b(tensor.getContext());
    b.setInsertionPointAfterValue(tensor);
    Operation *copy = nullptr;
    if (isFree(tensor)) {
      copy = b.clone(*tensor.getDefiningOp());
      pin(copy, device);
      if (isView(copy))
        copy->setOperand(0, supply(copy->getOperand(0), device));
    } else {
      copy = b.create<TransferOp>(tensor.getLoc(), tensor, device);
      transfers[tensor].push_back(cast<TransferOp>(copy));
    }
    return copies[{tensor, device}] = copy->getResult(0);
  }

  DenseMap<Value, SmallVector<TransferOp>> transfers;

private:
  const Affinity &affinity;
  DenseMap<std::pair<Value, int64_t>, Value> copies;
};

struct Place : impl::PlaceBase<Place> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    Affinity affinity;
    if (failed(affinity.run(entry)))
      return signalPassFailure();
    Builder b(entry);
    for (BlockArgument input : entry.getArguments())
      if (!entry.getArgAttr(input.getArgNumber(), kShardAttr))
        entry.setArgAttr(input.getArgNumber(), kDeviceAttr,
                         b.getI64IntegerAttr(affinity.getHome(input)));
    for (unsigned position = 0; position < entry.getNumResults(); ++position)
      if (!entry.getResultAttr(position, kShardAttr))
        entry.setResultAttr(
            position, kDeviceAttr,
            b.getI64IntegerAttr(affinity.getResultDevice(position)));

    entry.walk([](TransferOp op) {
      op.replaceAllUsesWith(skipTransfers(op));
      op.erase();
    });
    Supplier supplier(affinity);
    for (const Affinity::Site &site : affinity.getSites()) {
      if (site.op)
        pin(site.op, site.device);
      for (OpOperand *use : site.uses)
        use->set(supplier.supply(use->get(), site.device));
    }

    // A source's queue copies in the order of making, and so never waits with
    // a tensor ready behind. Several targets can copy at once, though.
    for (const auto &[source, all] : supplier.transfers)
      for (TransferOp transfer : all)
        transfer.setPull(mayPull && (!mayPush || all.size() > 1));
    entry.walk([&](CollectiveOp op) { op.setPull(mayPull); });
  }
};

} // namespace
} // namespace tercet
