#include "compiler/graph/Attention.h"

#include "compiler/graph/Lookups.h"
#include "compiler/graph/Masks.h"
#include "compiler/graph/Wrap.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

namespace {

/// The size of a head. Past this, the softmax is a small part of the work, and
/// each contraction gains more from blocks of its own.
constexpr int64_t kMaxHeadSize = 256;

bool isHeadSize(GenericOp op, unsigned loop) {
  return getStaticSize(op, loop).value_or(INT64_MAX) <= kMaxHeadSize;
}

/// Whether `op`, which may be null, is a contraction that may join `softmax`.
bool mayJoin(Operation *op, RowsOp softmax) {
  if (!isa_and_present<ContractionOp>(op) || holdsCheck(op) ||
      op->getBlock() != softmax->getBlock())
    return false;
  // A weight is better packed once, and an empty tensor is not in memory.
  return llvm::none_of(getGenerics(op)[0].getDpsInputs(), [](Value input) {
    return isa<TensorType>(input.getType()) &&
           (matchPattern(input, m_Constant()) ||
            input.getDefiningOp<tensor::EmptyOp>());
  });
}

/// The contraction whose rows only `softmax` reads, and its loops.
std::optional<std::pair<Operation *, AttentionProduct>>
findScores(RowsOp softmax) {
  unsigned rank = softmax.getRank();
  auto isRowOfSoftmax = [&](OpOperand &use) {
    return use.getOwner()->getParentOp() == softmax && readsRow(use, rank);
  };
  for (GenericOp member : getGenerics(softmax))
    for (Value input : member.getInputs()) {
      Operation *op = input.getDefiningOp();
      if (!mayJoin(op, softmax) ||
          !llvm::all_of(input.getUses(), isRowOfSoftmax))
        continue;
      SmallVector<GenericOp> generics = getGenerics(op);
      auto product =
          AttentionProduct::matchScores(generics.front(), generics.back());
      if (product && product->rows.size() == rank &&
          isHeadSize(generics.front(), product->k))
        return std::pair(op, *product);
    }
  return std::nullopt;
}

/// The op that gathers the rows of `tensor` by indices that are data, if the
/// attention that reads them can do that itself.
GenericOp findGather(Value tensor, RowsOp softmax) {
  auto op = tensor.getDefiningOp<GenericOp>();
  if (!op || !canComputeWhereRead(op) || op->getBlock() != softmax->getBlock())
    return {};
  auto isForRows = [&](const Lookup &lookup) {
    return !lookup.dependsOn(op.getNumLoops() - 1);
  };
  bool gathersRows = false;
  for (auto read : op.getBody()->getOps<tensor::ExtractOp>())
    for (Value index : read.getIndices())
      if (Lookup lookup(op, index); lookup.isData()) {
        if (!isForRows(lookup))
          return {};
        gathersRows = true;
      }
  auto canMove = [&](CheckIndexOp check) {
    Lookup lookup(op, check);
    Value size = check.getSize();
    return isForRows(lookup) && lookup.canTabulate() &&
           (getConstantIntValue(size) || size.getParentBlock() != op.getBody());
  };
  return gathersRows &&
                 llvm::all_of(op.getBody()->getOps<CheckIndexOp>(), canMove)
             ? op
             : GenericOp();
}

/// The last index that `check` passes. An empty dimension has none that is safe
/// to read after a failure, so the host fails the call for that.
Value findLast(GenericOp op, CheckIndexOp check) {
  Builder b(check.getLoc(), op);
  Index size = Index::get(b, getAsOpFoldResult(check.getSize()));
  Value isSafe = Index(b, 0) < size;
  for (Index loop : getSizes(b, op.getDpsInits()[0]))
    isSafe = either(b, isSafe, loop.equals(0));
  if (!matchPattern(isSafe, m_One()))
    b.create<RequireOp>(isSafe,
                        "an index is out of range for a dimension of size 0",
                        ValueRange());
  return size - 1;
}

/// Whether `check` is of an index that is clamped to its dimension's last.
bool isClamped(CheckIndexOp check) {
  auto clamp = check.getIndex().getDefiningOp<arith::MinUIOp>();
  if (!clamp)
    return false;
  std::optional<int64_t> size = getConstantIntValue(check.getSize());
  return llvm::any_of(clamp.getOperands(), [&](Value last) {
    if (size)
      return getConstantIntValue(last) == *size - 1;
    auto sum = last.getDefiningOp<arith::AddIOp>();
    return sum && sum.getLhs() == check.getSize() &&
           getConstantIntValue(sum.getRhs()) == -1;
  });
}

/// Attention may read a row often, or never. So the checked indices come from
/// ops of their own. A GPU runs on after one of those has failed and left its
/// result unwritten, so each index is also clamped.
void moveChecksOut(GenericOp op) {
  auto steps = llvm::to_vector(
      llvm::make_pointer_range(op.getBody()->without_terminator()));
  // Checks that only lead to a later one go with that.
  for (Operation &step : llvm::make_pointee_range(llvm::reverse(steps))) {
    auto check = dyn_cast<CheckIndexOp>(step);
    if (check && !check.use_empty() && isClamped(check)) {
      // It passes, unless the dimension is empty.
      findLast(op, check);
      check.replaceAllUsesWith(check.getIndex());
    } else if (check && !check.use_empty()) {
      Lookup lookup(op, check);
      Value element = addInput(op, lookup.tabulate(), lookup.getMap());
      Value last = findLast(op, check);
      OpBuilder inside(check);
      Value index = inside.create<arith::IndexCastOp>(check.getLoc(),
                                                      check.getType(), element);
      check.replaceAllUsesWith(
          Value(inside.create<arith::MinUIOp>(check.getLoc(), index, last)));
    }
    if (step.use_empty())
      step.erase();
  }
}

} // namespace

void raiseAttention(RowsOp softmax, bool takesGathers) {
  if (softmax.getNumResults() != 1 || !softmax->hasOneUse() ||
      holdsCheck(softmax))
    return;
  // Kernels take what the softmax gives from the last of its generics.
  GenericOp last = getGenerics(softmax).back();
  if (last.getNumResults() != 1 ||
      softmax.getBody()->back().getOperand(0) != last.getResult(0))
    return;
  OpOperand &shares = *softmax->use_begin();
  Operation *output = shares.getOwner()->getParentOp();
  std::optional<AttentionProduct> product =
      AttentionProduct::matchOutput(shares);
  if (!product || !mayJoin(output, softmax) ||
      product->rows.size() != softmax.getRank() ||
      !isHeadSize(cast<GenericOp>(shares.getOwner()), product->n))
    return;
  auto scores = findScores(softmax);
  if (!scores)
    return;
  Mask mask = findMask(softmax);
  SmallVector<Operation *> members;
  for (const AttentionProduct &each : {scores->second, *product})
    if (GenericOp gather = findGather(each.b.operand->get(), softmax);
        gather && takesGathers) {
      moveChecksOut(gather);
      members.push_back(gather);
    }
  members.append({scores->first, softmax, output});
  wrap<AttentionOp>(members, llvm::to_vector_of<int64_t>(scores->second.rows),
                    llvm::to_vector_of<int64_t>(product->rows), mask.isCausal,
                    mask.hasWindow, mask.hasLength);
}

} // namespace tercet
