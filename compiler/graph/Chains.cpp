#include "compiler/graph/Chains.h"

#include "compiler/graph/Rows.h"
#include "compiler/ir/Link.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

/// The size of a head, in attention. Past this, the rows are a small part of
/// the work, and each contraction gains more from blocks of its own.
constexpr int64_t kMaxWidth = 256;

bool isNarrow(GenericOp op, unsigned loop) {
  int64_t size = op.getStaticLoopRanges()[loop];
  return !ShapedType::isDynamic(size) && size <= kMaxWidth;
}

bool canFail(const KernelGroup &group) {
  return llvm::any_of(group.ops, holdsCheck);
}

/// The only use of the group's results outside it, or null.
OpOperand *findExit(const KernelGroup &group) {
  SmallVector<OpOperand *> exits;
  for (Operation *op : group.ops)
    for (Value result : op->getResults()) {
      if (result.use_empty())
        return nullptr;
      for (OpOperand &use : result.getUses())
        if (!llvm::is_contained(group.ops, use.getOwner()))
          exits.push_back(&use);
    }
  return exits.size() == 1 ? exits[0] : nullptr;
}

class Joiner {
public:
  explicit Joiner(MutableArrayRef<KernelGroup> groups) {
    for (KernelGroup &group : groups)
      for (Operation *op : group.ops)
        owners[op] = &group;
  }

  /// Leaves the groups that it takes empty.
  void join(KernelGroup &rows, unsigned rank) {
    OpOperand *exit = findExit(rows);
    if (!exit || canFail(rows) ||
        exit->get().getDefiningOp()->getNumResults() != 1)
      return;
    std::optional<Link> link = Link::matchSecond(*exit);
    KernelGroup *second = findContraction(exit->getOwner(), rows);
    KernelGroup *first = findFirst(rows, rank);
    if (!link || !second || !first || link->rows.size() != rank ||
        !isNarrow(cast<GenericOp>(exit->getOwner()), link->n))
      return;
    rows.ops.insert(rows.ops.begin(), first->ops.begin(), first->ops.end());
    rows.ops.append(second->ops);
    rows.isChain = true;
    first->ops.clear();
    second->ops.clear();
  }

private:
  /// The group of `op`, if it is a contraction that may go beside `rows`.
  KernelGroup *findContraction(Operation *op, const KernelGroup &rows) {
    KernelGroup *group = owners.lookup(op);
    if (!group || group->ops.empty() || group->rowRank || canFail(*group) ||
        op->getBlock() != rows.ops[0]->getBlock())
      return nullptr;
    auto root = dyn_cast<GenericOp>(group->ops[0]);
    // A weight is better packed once, and an empty tensor is not in memory.
    auto isUnfit = [](Value input) {
      return isa<TensorType>(input.getType()) &&
             (matchPattern(input, m_Constant()) ||
              input.getDefiningOp<tensor::EmptyOp>());
    };
    return root && matchContraction(root) &&
                   llvm::none_of(root.getDpsInputs(), isUnfit)
               ? group
               : nullptr;
  }

  KernelGroup *findFirst(const KernelGroup &rows, unsigned rank) {
    auto isRowOfGroup = [&](OpOperand &use) {
      return llvm::is_contained(rows.ops, use.getOwner()) &&
             readsRow(use, rank);
    };
    for (Operation *member : rows.ops)
      for (Value input : cast<GenericOp>(member).getInputs()) {
        KernelGroup *group = findContraction(input.getDefiningOp(), rows);
        if (!group || !llvm::all_of(input.getUses(), isRowOfGroup))
          continue;
        auto root = cast<GenericOp>(group->ops[0]);
        std::optional<Link> link =
            Link::matchFirst(root, cast<GenericOp>(group->ops.back()));
        if (link && link->rows.size() == rank && isNarrow(root, link->k))
          return group;
      }
    return nullptr;
  }

  DenseMap<Operation *, KernelGroup *> owners;
};

} // namespace

void joinChains(SmallVector<KernelGroup> &groups) {
  Joiner joiner(groups);
  for (KernelGroup &group : groups)
    if (group.rowRank)
      joiner.join(group, *group.rowRank);
  llvm::erase_if(groups,
                 [](const KernelGroup &group) { return group.ops.empty(); });
}

} // namespace tercet
