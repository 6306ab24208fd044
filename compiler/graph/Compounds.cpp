#include "compiler/graph/Compounds.h"

#include "compiler/graph/Views.h"
#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Threshold.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

/// Every block runs the prologue, and one block runs the tail.
constexpr Threshold kMostProloguePoints{"points of a prologue", 8 << 10, 8},
    kMostTailPoints{"points of a tail", 32 << 10, 256};
constexpr size_t kMostContractions = 4, kMostParts = 12;

/// The points of some loops, if each dynamic size is 1.
struct Extent {
  Extent(GenericOp op, ArrayRef<unsigned> loops) {
    for (unsigned loop : loops)
      if (std::optional<int64_t> size = getStaticSize(op, loop))
        points = llvm::SaturatingMultiply<uint64_t>(points, *size);
      else
        ++dynamicLoops;
  }

  uint64_t points = 1;
  int dynamicLoops = 0;
};

/// A weight times what may be one row.
struct Matvec {
  static std::optional<Matvec> match(const KernelGroup &group) {
    if (!isa<ContractionOp>(group[0]) || holdsCheck(group[0]))
      return std::nullopt;
    GenericOp op = getGenerics(group[0])[0];
    Contraction contraction = matchContraction(op).value();
    Extent depth(op, contraction.depth);
    if (contraction.groups || !contraction.batch.empty() ||
        depth.dynamicLoops > 0 || depth.points == 0)
      return std::nullopt;
    for (int side : {0, 1}) {
      const Contraction::Factor &row = contraction.factors[side],
                                &weight = contraction.factors[1 - side];
      Extent rows(op, row.ownLoops), columns(op, weight.ownLoops);
      if (rows.points == 1 && row.getIndexingMap().isProjectedPermutation() &&
          weight.ownLoops.size() == 1 && columns.points > 1 &&
          matchPattern(weight.operand->get(), m_Constant()))
        return Matvec{skipViews(row.operand->get()), rows.dynamicLoops};
    }
    return std::nullopt;
  }

  Value row;
  int dynamicLoops;
};

/// Calls `visit` for each use of a result of `op`, or of a view of one.
void forUses(Operation *op, function_ref<void(OpOperand &)> visit) {
  for (OpOperand &use : op->getUses())
    isView(use.getOwner()) ? forUses(use.getOwner(), visit) : visit(use);
}

class Compound {
public:
  /// `owners` has the group of each op that is still free to join one.
  Compound(DenseMap<Operation *, KernelGroup *> &owners, KernelGroup &first,
           Matvec matvec)
      : owners(owners), group(first), block(*first[0]->getBlock()),
        matvec(matvec), contractions({first[0]}) {
    owners.erase(first[0]);
  }

  void addContractions() {
    for (Operation *user : listLater(matvec.row.getUsers())) {
      KernelGroup *other = owners.lookup(user);
      std::optional<Matvec> found =
          other ? Matvec::match(*other) : std::nullopt;
      if (found && found->row == matvec.row &&
          contractions.size() < kMostContractions && canFollow(user) &&
          join(*other))
        contractions.push_back(user);
    }
  }

  void addPrologue() {
    SmallVector<Operation *> readers;
    for (Operation *op : contractions)
      readers.push_back(getGenerics(op)[0]);
    while (!readers.empty())
      for (Operation *producer : listProducers(readers.pop_back_val())) {
        KernelGroup *other = owners.lookup(producer);
        if (other && other->size() == 1 && suitsPrologue(producer) &&
            join(*other))
          readers.push_back(producer);
      }
  }

  void addTail() {
    auto joins = [&](Operation *user) {
      KernelGroup *other = owners.lookup(user);
      return other && contractions.back()->isBeforeInBlock(other->front()) &&
             suitsTail(*other) && join(*other);
    };
    for (bool hasGrown = true; hasGrown;) {
      SmallVector<Operation *> users;
      for (Operation *member : group)
        llvm::append_range(users, member->getUsers());
      hasGrown = llvm::any_of(listLater(users), joins);
    }
  }

private:
  /// Null for an op outside the block.
  Operation *locate(Operation *op) const {
    return op ? block.findAncestorOpInBlock(*op) : nullptr;
  }
  bool isMember(Operation *op) const {
    return llvm::is_contained(group, locate(op));
  }

  /// The block's ops after the first contraction that hold one of `users`, or
  /// read a view that is one, in order.
  template <typename Range>
  SmallVector<Operation *> listLater(Range &&users) const {
    SetVector<Operation *> found;
    auto add = [&](Operation *user) {
      if (Operation *op = locate(user);
          op && contractions[0]->isBeforeInBlock(op) && !isMember(op))
        found.insert(op);
    };
    for (Operation *user : users)
      if (isView(user))
        forUses(user, [&](OpOperand &use) { add(use.getOwner()); });
      else
        add(user);
    SmallVector<Operation *> ops = found.takeVector();
    llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
    return ops;
  }

  /// The ops of the block whose results `reader` uses, from the last.
  SmallVector<Operation *> listProducers(Operation *reader) const {
    SmallVector<Operation *> producers;
    reader->walk([&](Operation *step) {
      for (Value operand : step->getOperands())
        if (Operation *op = skipViews(operand).getDefiningOp();
            op && op->getBlock() == &block)
          producers.push_back(op);
    });
    llvm::sort(producers, [](Operation *x, Operation *y) {
      return y->isBeforeInBlock(x);
    });
    return producers;
  }

  /// A contraction may read another's result only where it writes its own, and
  /// all of them then have one shape. A block so reads only what it wrote.
  bool canFollow(Operation *op) {
    GenericOp last = getGenerics(op).back();
    bool reads = false, isInPlace = true;
    for (Operation *earlier : contractions)
      forUses(earlier, [&](OpOperand &use) {
        if (!op->isAncestor(use.getOwner()))
          return;
        reads = true;
        isInPlace &= use.getOwner() == last && isElementwise(last) &&
                     use.get().getDefiningOp() == earlier &&
                     last.getMatchingIndexingMap(&use) ==
                         last.getIndexingMapMatchingResult(last->getResult(0));
      });
    auto hasSameShape = [&](Operation *other) {
      return llvm::all_of(other->getResultTypes(), [&](Type type) {
        return cast<ShapedType>(type).getShape() ==
               cast<ShapedType>(last->getResultTypes()[0]).getShape();
      });
    };
    if (!isInPlace ||
        ((reads || isChain) && !llvm::all_of(contractions, hasSameShape)))
      return false;
    isChain |= reads;
    return true;
  }

  bool isSmall(Operation *op, const Threshold &most) const {
    return isa<GenericOp, ReductionOp, RowsOp>(op) &&
           !getFillValue(op->getResult(0)) &&
           llvm::all_of(getGenerics(op), [&](GenericOp each) {
             Extent extent(each,
                           llvm::to_vector(llvm::seq(each.getNumLoops())));
             return isRegular(each) && !matchContraction(each) &&
                    extent.dynamicLoops <= matvec.dynamicLoops &&
                    extent.points > 0 &&
                    std::cmp_less_equal(extent.points,
                                        most.get(op->getContext()));
           });
  }

  bool suitsPrologue(Operation *op) const {
    bool staysInside =
        llvm::none_of(op->getResults(), std::mem_fn(&OpResult::use_empty));
    forUses(op,
            [&](OpOperand &use) { staysInside &= isMember(use.getOwner()); });
    return staysInside && op->isBeforeInBlock(contractions[0]) &&
           !holdsCheck(op) && isSmall(op, kMostProloguePoints);
  }

  /// What is updated in place comes from outside, and is not read again inside.
  bool suitsTail(const KernelGroup &other) const {
    auto scatter = dyn_cast<ScatterOp>(other.back());
    if (other.size() > 1 &&
        (!scatter ||
         isMember(skipViews(scatter.getDestination()).getDefiningOp())))
      return false;
    auto isUpdate = [&](Operation *op) {
      return isa<ScatterOp>(op) && isMember(op);
    };
    return isSmall(other[0], kMostTailPoints) &&
           llvm::none_of(other, [&](Operation *op) {
             return llvm::any_of(listProducers(op), isUpdate);
           });
  }

  /// The ops before the last of `members` that need one of their results, and
  /// so must move past it. Nothing if one cannot.
  std::optional<SmallVector<Operation *>>
  findObstacles(ArrayRef<Operation *> members) const {
    SetVector<Operation *> obstacles;
    // Each comes with whether it is a member, or only a view of one.
    SmallVector<std::pair<Operation *, bool>> pending;
    for (Operation *member : members)
      pending.emplace_back(member, true);
    while (!pending.empty()) {
      auto [op, isInside] = pending.pop_back_val();
      for (Operation *user : op->getUsers()) {
        user = locate(user);
        if (llvm::is_contained(members, user)) {
          if (!isInside)
            return std::nullopt;
        } else if (user->isBeforeInBlock(members.back()) &&
                   obstacles.insert(user)) {
          if (!isView(user) && !owners.contains(user))
            return std::nullopt;
          pending.emplace_back(user, isInside && isView(user));
        }
      }
    }
    SmallVector<Operation *> ops = obstacles.takeVector();
    llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
    return ops;
  }

  /// Gives `reader` copies of its own of the views that lead from a member to
  /// `operand`.
  void copyViews(OpOperand &operand, Operation *reader) {
    Operation *view = operand.get().getDefiningOp();
    if (!isView(view) || isMember(view) ||
        !isMember(skipViews(operand.get()).getDefiningOp()))
      return;
    Operation *copy = OpBuilder(reader).clone(*view);
    operand.set(copy->getResult(0));
    copyViews(copy->getOpOperand(0), copy);
    group.push_back(copy);
  }

  bool join(KernelGroup &other) {
    KernelGroup members = group;
    members.append(other);
    llvm::sort(members, std::mem_fn(&Operation::isBeforeInBlock));
    std::optional<SmallVector<Operation *>> obstacles =
        parts < kMostParts ? findObstacles(members) : std::nullopt;
    if (!obstacles)
      return false;
    ++parts;
    for (Operation *op : std::exchange(other, {}))
      owners.erase(op);
    group = members;
    for (Operation *member : members)
      member->walk([&](Operation *step) {
        for (OpOperand &operand : step->getOpOperands())
          copyViews(operand, member);
      });
    llvm::sort(group, std::mem_fn(&Operation::isBeforeInBlock));
    for (Operation *op : llvm::reverse(*obstacles))
      if (isView(op) && op->use_empty())
        op->erase();
      else
        op->moveAfter(group.back());
    return true;
  }

  DenseMap<Operation *, KernelGroup *> &owners;
  KernelGroup &group;
  Block &block;
  Matvec matvec;
  SmallVector<Operation *> contractions;
  bool isChain = false;
  size_t parts = 1;
};

} // namespace

void formCompounds(SmallVectorImpl<KernelGroup> &groups) {
  DenseMap<Operation *, KernelGroup *> owners;
  for (KernelGroup &group : groups)
    for (Operation *op : group)
      owners[op] = &group;
  // An op between two matmuls is better off before the second, where no block
  // waits for it alone. So prologues choose first.
  SmallVector<Compound, 0> compounds;
  for (KernelGroup &group : groups)
    if (std::optional<Matvec> matvec =
            group.empty() ? std::nullopt : Matvec::match(group)) {
      Compound &compound = compounds.emplace_back(owners, group, *matvec);
      compound.addContractions();
      compound.addPrologue();
    }
  for (Compound &compound : compounds)
    compound.addTail();
  llvm::erase_if(groups, std::mem_fn(&KernelGroup::empty));
}

} // namespace tercet
