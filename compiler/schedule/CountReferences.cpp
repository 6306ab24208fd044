#include "compiler/schedule/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_COUNTREFERENCES
#include "compiler/schedule/Passes.h.inc"

namespace {

bool consumes(Operation *op) {
  return isa<MakeWritableOp, OutputOp>(op) ||
         isa<scf::SCFDialect>(op->getDialect());
}

struct CountReferences : impl::CountReferencesBase<CountReferences> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Value> buffers;
    auto collect = [&](ValueRange values) {
      llvm::copy_if(values, std::back_inserter(buffers), [](Value value) {
        return isa<BufferType>(value.getType());
      });
    };
    getOperation().walk([&](Block *block) {
      collect(block->getArguments());
      for (Operation &op : *block)
        collect(op.getResults());
    });
    for (Value buffer : buffers)
      settle(buffer, *buffer.getParentBlock(), buffer.getDefiningOp());
  }

  /// Makes `block`, which owns `buffer` after `definition` or from its start,
  /// give that reference up exactly once.
  void settle(Value buffer, Block &block, Operation *definition) {
    SmallVector<std::pair<OpOperand *, Operation *>> uses;
    Operation *last = definition;
    for (OpOperand &use : buffer.getUses())
      if (Operation *user = block.findAncestorOpInBlock(*use.getOwner())) {
        uses.emplace_back(&use, user);
        if (!last || last->isBeforeInBlock(user))
          last = user;
      }

    auto branch = dyn_cast_if_present<scf::IfOp>(last);
    bool passesToBranches =
        reuse && branch && last != definition && branch.elseBlock();
    // A loop that also reads the buffer in its body must not be given it.
    bool isReadInside = llvm::any_of(uses, [&](auto use) {
      return use.second == last && use.first->getOwner() != last;
    });
    bool mayHandOver =
        !isReadInside && (inPlace || !isa_and_present<MakeWritableOp>(last));

    bool handedOver = false;
    for (auto [use, user] : uses) {
      if (!consumes(use->getOwner()) || (user == last && passesToBranches))
        continue;
      if (user == last && mayHandOver && !handedOver) {
        handedOver = true;
        continue;
      }
      OpBuilder b(use->getOwner());
      use->set(b.create<RetainOp>(use->getOwner()->getLoc(), buffer));
    }

    if (passesToBranches) {
      settle(buffer, *branch.thenBlock(), nullptr);
      settle(buffer, *branch.elseBlock(), nullptr);
    } else if (!handedOver) {
      auto b = OpBuilder::atBlockBegin(&block);
      if (!reuse)
        b.setInsertionPoint(block.getTerminator());
      else if (last)
        b.setInsertionPointAfter(last);
      b.create<ReleaseOp>(buffer.getLoc(), buffer);
    }
  }
};

} // namespace
} // namespace tercet
