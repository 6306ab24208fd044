#include "compiler/graph/Chains.h"
#include "compiler/graph/Outliner.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Rows.h"
#include "compiler/graph/Views.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_FORMDISPATCHES
#include "compiler/graph/Passes.h.inc"

namespace {

/// Bounds the time that one kernel takes to compile.
constexpr size_t kMaxRowOps = 16;

/// Whether `op` reduces the trailing dimensions of a tensor.
bool reducesRows(GenericOp op) {
  return op.getNumReductionLoops() > 0 &&
         writesRows(op, op.getNumParallelLoops()) &&
         llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
           return op.getMatchingIndexingMap(input).isIdentity();
         });
}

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

/// Whether `epilogue` needs a transfer that its device has not waited for by
/// `root`. One kernel for both would stand idle until that arrives.
bool waitsForTransfer(GenericOp epilogue, GenericOp root) {
  auto isNoLater = [&](Operation *user) {
    return user->getBlock() == root->getBlock() && !isView(user) &&
           !root->isBeforeInBlock(user);
  };
  return llvm::any_of(epilogue.getInputs(), [&](Value input) {
    auto transfer = skipViews(input).getDefiningOp<TransferOp>();
    return transfer && transfer->getBlock() == root->getBlock() &&
           llvm::none_of(transfer->getUsers(), isNoLater);
  });
}

/// Divides the ops of one block among kernels.
class Partition {
public:
  Partition(Block &block, bool fuse) : block(block), fuse(fuse) {}

  SmallVector<KernelGroup> run() {
    // Contractions choose first: an epilogue saves them a pass over memory,
    // while a row kernel would find the same data in cache anyway.
    if (fuse) {
      for (GenericOp op : llvm::to_vector(block.getOps<GenericOp>()))
        if (!reducesRows(op))
          addWithEpilogue(op);
      for (GenericOp op : llvm::to_vector(block.getOps<GenericOp>()))
        if (!taken.contains(op) && reducesRows(op))
          addRows(op);
    }
    for (auto op : llvm::to_vector(block.getOps<tensor::InsertSliceOp>()))
      addUpdate(op.getSourceMutable(), fuse);
    for (auto op : llvm::to_vector(block.getOps<ScatterOp>()))
      addUpdate(op.getUpdatesMutable(), fuse && canComputeInPlace(op));
    for (GenericOp op : block.getOps<GenericOp>())
      if (!taken.contains(op))
        add({{op}, std::nullopt});
    return groups;
  }

private:
  void add(const KernelGroup &group) {
    taken.insert_range(group.ops);
    groups.push_back(group);
  }

  bool isFree(Operation *op) {
    return isa_and_present<GenericOp>(op) && op->getBlock() == &block &&
           !taken.contains(op);
  }

  void addWithEpilogue(GenericOp op) {
    if (op.getNumReductionLoops() == 0 || op.getNumResults() != 1 ||
        !isRegular(op) || !op->hasOneUse())
      return;
    OpOperand &use = *op->use_begin();
    if (!isFree(use.getOwner()))
      return;
    auto epilogue = cast<GenericOp>(use.getOwner());
    AffineMap map = epilogue.getMatchingIndexingMap(&use);
    if (!isElementwise(epilogue) || !map.isPermutation() ||
        waitsForTransfer(epilogue, op))
      return;
    if (!map.isIdentity()) {
      IRRewriter rewriter(epilogue);
      (void)linalg::interchangeGenericOp(
          rewriter, epilogue,
          llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned i) {
            return map.getDimPosition(i);
          }));
    }
    add({{op, epilogue}, std::nullopt});
  }

  /// The first op outside `members` that uses one of them.
  Operation *findFirstUser(ArrayRef<Operation *> members) {
    Operation *first = nullptr;
    for (Operation *member : members)
      for (Operation *user : member->getUsers()) {
        user = block.findAncestorOpInBlock(*user);
        if (!llvm::is_contained(members, user) &&
            (!first || user->isBeforeInBlock(first)))
          first = user;
      }
    return first;
  }

  /// Adds `op` if the members would still pass only rows to each other, and
  /// could all run where the last of them stands.
  bool tryToJoin(SmallVector<Operation *> &members, Operation *op,
                 unsigned rank) {
    if (!isFree(op) || llvm::is_contained(members, op) ||
        members.size() == kMaxRowOps || getFillValue(op->getResult(0)) ||
        !writesRows(cast<GenericOp>(op), rank))
      return false;
    // A reduction to more than one value a row is better off with its own
    // threads.
    if (auto generic = cast<GenericOp>(op);
        generic.getNumReductionLoops() > 0 &&
        generic.getNumParallelLoops() > rank)
      return false;
    SmallVector<Operation *> joined = members;
    joined.push_back(op);
    llvm::sort(joined, std::mem_fn(&Operation::isBeforeInBlock));
    for (Operation *member : joined)
      for (OpOperand &use : member->getUses()) {
        Operation *user = block.findAncestorOpInBlock(*use.getOwner());
        if (llvm::is_contained(joined, user)
                ? user != use.getOwner() || !readsRow(use, rank)
                : user->isBeforeInBlock(joined.back()))
          return false;
      }
    members = joined;
    return true;
  }

  void addRows(GenericOp root) {
    unsigned rank = root.getNumParallelLoops();
    SmallVector<Operation *> members = {root};
    auto joinProducer = [&] {
      for (Operation *member : llvm::to_vector(members))
        for (Value input : cast<GenericOp>(member).getInputs())
          if (tryToJoin(members, input.getDefiningOp(), rank))
            return true;
      return false;
    };
    while (tryToJoin(members, findFirstUser(members), rank) || joinProducer())
      ;
    add({members, members.size() > 1 ? std::optional(rank) : std::nullopt});
  }

  /// The elements that an op writes into another tensor always come from an
  /// elementwise op of the same kernel, if only from a copy.
  void addUpdate(OpOperand &elements, bool mayFuse) {
    Operation *op = elements.getOwner();
    Operation *source = elements.get().getDefiningOp();
    if (!mayFuse || !isFree(source) || !source->hasOneUse() ||
        source->getNumResults() != 1 ||
        !isElementwise(cast<GenericOp>(source))) {
      Builder b(op->getLoc(), op);
      auto type = cast<RankedTensorType>(elements.get().getType());
      AffineMap identity = b.getMultiDimIdentityMap(type.getRank());
      source = b.create<GenericOp>(
          type, elements.get(),
          createEmpty(b, type, getSizes(b, elements.get())),
          ArrayRef{identity, identity},
          SmallVector<utils::IteratorType>(type.getRank(),
                                           utils::IteratorType::parallel),
          [](OpBuilder &body, Location loc, ValueRange elements) {
            body.create<linalg::YieldOp>(loc, elements[0]);
          });
      elements.set(source->getResult(0));
    }
    add({{source, op}, std::nullopt});
  }

  Block &block;
  bool fuse;
  DenseSet<Operation *> taken;
  SmallVector<KernelGroup> groups;
};

struct FormDispatches : impl::FormDispatchesBase<FormDispatches> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([](KeepOp op) { op.erase(); });
    SmallVector<KernelGroup> groups;
    WalkResult walk =
        getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
          if (op->getParentOfType<GenericOp>() &&
              llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>)) {
            op->emitError("the body of a linalg op may only compute scalars");
            return WalkResult::interrupt();
          }
          for (Region &region : op->getRegions())
            for (Block &block : region)
              llvm::append_range(groups, Partition(block, fuse).run());
          return WalkResult::advance();
        });
    if (walk.wasInterrupted())
      return signalPassFailure();
    if (chain)
      joinChains(groups);

    // Reductions copy the fills that they start from, so fills go last, and
    // only if something still needs them.
    DenseMap<Operation *, size_t> positions;
    getOperation().walk(
        [&](Operation *op) { positions.try_emplace(op, positions.size()); });
    auto isFill = [](const KernelGroup &group) {
      return group.ops.size() == 1 && getFillValue(group.ops[0]->getResult(0));
    };
    llvm::sort(groups, [&](const KernelGroup &x, const KernelGroup &y) {
      return std::pair(isFill(x), positions[x.ops.back()]) <
             std::pair(isFill(y), positions[y.ops.back()]);
    });
    Outliner outliner(getOperation());
    for (const KernelGroup &group : groups) {
      if (isFill(group) && group.ops[0]->use_empty())
        group.ops[0]->erase();
      else
        outliner.outline(group);
    }
  }
};

} // namespace
} // namespace tercet
