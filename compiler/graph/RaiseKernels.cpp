#include "compiler/graph/Attention.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Views.h"
#include "compiler/graph/Wrap.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_RAISEKERNELS
#include "compiler/graph/Passes.h.inc"

namespace {

/// Bounds the time that one kernel takes to compile.
constexpr Threshold kMaxRowOps{"ops on a row", 16, 2};

/// Whether `op` reduces the trailing dimensions of a tensor.
bool reducesRows(GenericOp op) {
  return op.getNumReductionLoops() > 0 &&
         writesRows(op, op.getNumParallelLoops()) &&
         llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
           return op.getMatchingIndexingMap(input).isIdentity();
         });
}

/// Whether `epilogue` needs a transfer that its device has not waited for by
/// `root`. One kernel for both would stand idle until that arrives.
bool waitsForTransfer(GenericOp epilogue, GenericOp root) {
  auto isNoLater = [&](Operation *user) {
    return user->getBlock() == root->getBlock() && !isView(user) &&
           !root->isBeforeInBlock(user);
  };
  return llvm::any_of(epilogue.getInputs(), [&](Value input) {
    Operation *transfer = skipViews(input).getDefiningOp();
    return isa_and_present<CollectiveOp, TransferOp>(transfer) &&
           transfer->getBlock() == root->getBlock() &&
           llvm::none_of(transfer->getUsers(), isNoLater);
  });
}

/// Generics of one block, in order, that will be one op.
struct Group {
  SmallVector<Operation *> ops;
  /// Set if they are rows.
  std::optional<unsigned> rowRank;
};

class Grouper {
public:
  explicit Grouper(Block &block) : block(block) {}

  SmallVector<Group> run(bool fuse) {
    auto generics = llvm::to_vector(block.getOps<GenericOp>());
    // Contractions choose first: an epilogue saves them a pass over memory,
    // while a row kernel would find the same data in cache anyway.
    if (fuse) {
      for (GenericOp op : generics)
        if (!reducesRows(op))
          addWithEpilogue(op);
      for (GenericOp op : generics)
        if (!taken.contains(op) && reducesRows(op))
          addRows(op);
    }
    for (GenericOp op : generics)
      if (!taken.contains(op) && matchContraction(op))
        add({{op}, std::nullopt});
    return groups;
  }

private:
  void add(const Group &group) {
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
                 GenericOp root) {
    unsigned rank = root.getNumParallelLoops();
    if (!isFree(op) || llvm::is_contained(members, op) ||
        std::ssize(members) >= kMaxRowOps.get(op->getContext()) ||
        getFillValue(op->getResult(0)) ||
        !writesRows(cast<GenericOp>(op), rank))
      return false;
    // A reduction to more than one value a row is better off with its own
    // threads.
    if (auto generic = cast<GenericOp>(op);
        generic.getNumReductionLoops() > 0 &&
        generic.getNumParallelLoops() > rank)
      return false;
    // So is a larger tensor, beside a single row that one thread takes.
    if (rank == 0 && cast<GenericOp>(op).getNumLoops() > root.getNumLoops())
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
          if (tryToJoin(members, input.getDefiningOp(), root))
            return true;
      return false;
    };
    while (tryToJoin(members, findFirstUser(members), root) || joinProducer())
      ;
    add({members, members.size() > 1 ? std::optional(rank) : std::nullopt});
  }

  Block &block;
  DenseSet<Operation *> taken;
  SmallVector<Group> groups;
};

void raiseGroup(const Group &group) {
  auto widen = [](ArrayRef<unsigned> loops) {
    return llvm::to_vector_of<int64_t>(loops);
  };
  if (group.rowRank)
    wrap<RowsOp>(group.ops, *group.rowRank);
  else if (std::optional<Contraction> found =
               matchContraction(cast<GenericOp>(group.ops[0])))
    wrap<ContractionOp>(
        group.ops, widen(found->batch), widen(found->factors[0].ownLoops),
        widen(found->factors[1].ownLoops), widen(found->depth),
        found->groups
            ? OpBuilder(group.ops[0]).getI64IntegerAttr(found->groups->loop)
            : IntegerAttr());
  else if (group.ops.size() > 1)
    wrap<ReductionOp>(group.ops);
}

struct RaiseKernels : impl::RaiseKernelsBase<RaiseKernels> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([](KeepOp op) { op.erase(); });
    SmallVector<Group> groups;
    WalkResult walk =
        getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
          if (op->getParentOfType<GenericOp>() &&
              llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>)) {
            op->emitError("the body of a linalg op may only compute scalars");
            return WalkResult::interrupt();
          }
          for (Region &region : op->getRegions())
            for (Block &block : region)
              llvm::append_range(groups, Grouper(block).run(fuse));
          return WalkResult::advance();
        });
    if (walk.wasInterrupted())
      return signalPassFailure();
    llvm::for_each(groups, raiseGroup);

    SmallVector<RowsOp> softmaxes;
    getOperation().walk([&](RowsOp op) { softmaxes.push_back(op); });
    for (RowsOp softmax : softmaxes)
      raiseAttention(softmax, gathers);
  }
};

} // namespace
} // namespace tercet
