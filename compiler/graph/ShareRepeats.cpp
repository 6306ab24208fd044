#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_SHAREREPEATS
#include "compiler/graph/Passes.h.inc"

namespace {

/// A dimension or a loop, to be seen as `groups` runs of `each`.
struct Cut {
  Cut at(unsigned other) const { return {other, groups, each}; }
  bool operator==(const Cut &) const = default;

  unsigned position;
  int64_t groups, each;
};

/// The one dimension that `op` makes of two static ones.
std::optional<Cut> getCut(tensor::CollapseShapeOp op) {
  ArrayRef<int64_t> shape = op.getSrcType().getShape();
  if (std::ssize(shape) != op.getResultType().getRank() + 1)
    return std::nullopt;
  for (auto [dimension, group] : llvm::enumerate(op.getReassociationIndices()))
    if (group.size() == 2 && shape[group[0]] > 0 && shape[group[1]] > 1)
      return Cut{static_cast<unsigned>(dimension), shape[group[0]],
                 shape[group[1]]};
  return std::nullopt;
}

/// Whether the loop is parallel, and is alone in every index that has it.
bool canCut(GenericOp op, unsigned loop) {
  AffineExpr bare = getAffineDimExpr(loop, op.getContext());
  return isRegular(op) && loop < op.getNumParallelLoops() &&
         llvm::all_of(
             op->getOpOperands(),
             [&](OpOperand &operand) {
               auto uses = llvm::make_filter_range(
                   op.getMatchingIndexingMap(&operand).getResults(),
                   [&](AffineExpr index) {
                     return index.isFunctionOfDim(loop);
                   });
               return uses.empty() ||
                      (llvm::hasSingleElement(uses) && *uses.begin() == bare &&
                       op.getShape(
                           &operand)[*op.getMatchingIndexingMap(&operand)
                                          .getResultPosition(bare)] > 0);
             });
}

/// The cut of an operand's dimension, as one of its op's loops.
std::optional<Cut> toLoop(OpOperand &operand, std::optional<Cut> cut) {
  if (!cut)
    return std::nullopt;
  auto op = cast<GenericOp>(operand.getOwner());
  auto loop = dyn_cast<AffineDimExpr>(
      op.getMatchingIndexingMap(&operand).getResult(cut->position));
  if (!loop || !canCut(op, loop.getPosition()))
    return std::nullopt;
  return cut->at(loop.getPosition());
}

/// A dimension of `tensor` along which runs of elements are the same.
std::optional<Cut> findRepeat(Value tensor) {
  if (auto copy = tensor.getDefiningOp<GenericOp>(); copy && isCopy(copy)) {
    OpOperand &input = *copy.getDpsInputOperand(0);
    // The loops of a normalised op are in the order of its result.
    return toLoop(input, findRepeat(input.get()));
  }
  auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
  auto broadcast =
      collapse ? collapse.getSrc().getDefiningOp<GenericOp>() : GenericOp();
  std::optional<Cut> cut =
      broadcast && isCopy(broadcast) ? getCut(collapse) : std::nullopt;
  return cut && !broadcast.getIndexingMapsArray().front().isFunctionOfDim(
                    cut->position + 1)
             ? cut
             : std::nullopt;
}

SmallVector<ReassociationIndices> getGroups(int64_t rank, unsigned dimension) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t each = 0; each < rank; ++each)
    groups.push_back({each + (each > dimension)});
  groups[dimension].push_back(dimension + 1);
  return groups;
}

GenericOp cutLoop(Builder &b, GenericOp op, Cut cut);

/// Fills and copies are made anew, so that they can still be fused.
Value cutTensor(Builder &b, Value tensor, Cut cut) {
  if (auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
      collapse && getCut(collapse) == cut)
    return collapse.getSrc();
  if (auto op = tensor.getDefiningOp<GenericOp>();
      op && (isCopy(op) || getFillValue(tensor)) && canCut(op, cut.position)) {
    Builder there(op.getLoc(), op);
    return cutLoop(there, op, cut).getResult(0);
  }
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<Index> sizes = getSizes(b, tensor);
  SmallVector<int64_t> shape(type.getShape());
  sizes[cut.position] = Index(b, cut.each);
  sizes.insert(sizes.begin() + cut.position, Index(b, cut.groups));
  shape[cut.position] = cut.each;
  shape.insert(shape.begin() + cut.position, cut.groups);
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return createEmpty(b, type.clone(shape), sizes);
  SmallVector<OpFoldResult> mixed;
  for (auto [size, known] : llvm::zip_equal(sizes, shape))
    mixed.push_back(ShapedType::isDynamic(known) ? OpFoldResult(Value(size))
                                                 : b.getIndexAttr(known));
  return b.create<tensor::ExpandShapeOp>(
      type.clone(shape), tensor, getGroups(type.getRank(), cut.position),
      mixed);
}

/// A copy of `op` with two loops in the place of one.
GenericOp cutLoop(Builder &b, GenericOp op, Cut cut) {
  SmallVector<AffineExpr> renamed;
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop)
    renamed.push_back(b.getAffineDimExpr(loop + (loop > cut.position)));
  Values operands;
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand).replaceDimsAndSymbols(
        renamed, {}, op.getNumLoops() + 1, 0);
    std::optional<unsigned> dimension =
        map.getResultPosition(renamed[cut.position]);
    operands.push_back(dimension
                           ? cutTensor(b, operand.get(), cut.at(*dimension))
                           : operand.get());
    maps.push_back(dimension
                       ? map.insertResult(b.getAffineDimExpr(cut.position + 1),
                                          *dimension + 1)
                       : map);
  }
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  iterators.insert(iterators.begin(), utils::IteratorType::parallel);
  ValueRange inits = ValueRange(operands).take_back(op.getNumResults());
  auto result = b.create<GenericOp>(
      inits.getTypes(), ValueRange(operands).drop_back(inits.size()), inits,
      maps, iterators);
  b.cloneRegionBefore(op.getRegion(), result.getRegion(),
                      result.getRegion().end());
  result.walk([&](linalg::IndexOp index) {
    if (index.getDim() != cut.position)
      return index.setDim(index.getDim() + (index.getDim() > cut.position));
    Builder inside(index.getLoc(), index);
    auto getLoop = [&](unsigned loop) {
      return Index(inside, inside.create<linalg::IndexOp>(loop).getResult());
    };
    index.replaceAllUsesWith(
        Value(getLoop(cut.position) * cut.each + getLoop(cut.position + 1)));
    index.erase();
  });
  return result;
}

/// `op`, which is elementwise and normalised, on `input` in the place of its
/// first, which has `size` where the result has `dimension`.
Value applyToShorter(Builder &b, GenericOp op, Value input, unsigned dimension,
                     int64_t size) {
  SmallVector<Index> sizes = getSizes(b, op.getDpsInits()[0]);
  sizes[dimension] = Index(b, size);
  auto type = cast<RankedTensorType>(op.getType(0));
  SmallVector<int64_t> shape(type.getShape());
  shape[dimension] = size;
  type = type.clone(shape);
  Value empty = createEmpty(b, type, sizes);
  auto copy = cast<GenericOp>(b.clone(*op));
  copy->setOperand(0, input);
  copy.setDpsInitOperand(0, empty);
  copy.getResult(0).setType(type);
  return copy.getResult(0);
}

/// A tensor that `findRepeat` gave `cut` for, with one element of each run.
Value dropRepeat(Builder &b, Value tensor, Cut cut) {
  if (auto copy = tensor.getDefiningOp<GenericOp>()) {
    Value input = copy.getInputs()[0];
    return applyToShorter(b, copy,
                          dropRepeat(b, input, findRepeat(input).value()),
                          cut.position, cut.groups);
  }
  auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
  auto broadcast = collapse.getSrc().getDefiningOp<GenericOp>();
  return b.create<tensor::CollapseShapeOp>(
      applyToShorter(b, broadcast, broadcast.getInputs()[0], cut.position + 1,
                     1),
      collapse.getReassociationIndices());
}

/// Does what `op` does to a repeated factor, such as scaling it, before the
/// repetition.
void repeatLater(GenericOp op) {
  if (!isElementwise(op) || isCopy(op) || op.getNumResults() != 1 ||
      op.getNumDpsInputs() == 0 || op.hasIndexSemantics() || !op->hasOneUse() ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)))
    return;
  auto user = dyn_cast<GenericOp>(*op->user_begin());
  std::optional<Cut> own = findRepeat(op.getInputs()[0]),
                     cut = toLoop(*op.getDpsInputOperand(0), own);
  if (!user || !matchContraction(user) || !own || !cut ||
      llvm::any_of(
          ArrayRef(op.getIndexingMapsArray()).drop_front().drop_back(),
          [&](AffineMap map) { return map.isFunctionOfDim(cut->position); }))
    return;
  Builder b(op.getLoc(), op);
  Value once = applyToShorter(b, op, dropRepeat(b, op.getInputs()[0], *own),
                              cut->position, cut->groups);
  auto type = cast<RankedTensorType>(once.getType());
  SmallVector<Index> sizes = getSizes(b, once);
  sizes.insert(sizes.begin() + cut->position + 1, Index(b, cut->each));
  type =
      RankedTensorType::Builder(type).insertDim(cut->each, cut->position + 1);
  AffineMap all = b.getMultiDimIdentityMap(type.getRank());
  auto repeated = b.create<GenericOp>(
      type, once, createEmpty(b, type, sizes),
      ArrayRef{all.dropResult(cut->position + 1), all},
      SmallVector<utils::IteratorType>(type.getRank(),
                                       utils::IteratorType::parallel),
      [](OpBuilder &body, Location loc, ValueRange elements) {
        body.create<linalg::YieldOp>(loc, elements[0]);
      });
  IRRewriter(b).replaceOpWithNewOp<tensor::CollapseShapeOp>(
      op, op.getType(0), repeated.getResult(0),
      getGroups(type.getRank() - 1, cut->position));
}

struct ShareRepeats : impl::ShareRepeatsBase<ShareRepeats> {
  void runOnOperation() override {
    getOperation().walk(repeatLater);
    SmallVector<GenericOp> ops;
    getOperation().walk([&](GenericOp op) { ops.push_back(op); });
    // What follows a cut op is cut too, as a reshape would end its kernel.
    DenseSet<Operation *> seams;
    for (GenericOp op : ops) {
      std::optional<Cut> cut = chooseCut(op, seams);
      if (!cut)
        continue;
      Builder b(op.getLoc(), op);
      GenericOp replacement = cutLoop(b, op, *cut);
      for (auto [old, result] :
           llvm::zip_equal(op.getResults(), replacement.getResults())) {
        unsigned dimension =
            *op.getIndexingMapMatchingResult(old).getResultPosition(
                b.getAffineDimExpr(cut->position));
        auto seam = b.create<tensor::CollapseShapeOp>(
            old.getType(), result,
            getGroups(cast<ShapedType>(old.getType()).getRank(), dimension));
        old.replaceAllUsesWith(seam);
        seams.insert(seam);
      }
      op.erase();
    }
  }

  static std::optional<Cut> chooseCut(GenericOp op,
                                      const DenseSet<Operation *> &seams) {
    bool isContraction = matchContraction(op).has_value();
    // A weight must stay a constant, to be packed.
    if (isContraction && llvm::any_of(op.getInputs(), [](Value input) {
          return matchPattern(input, m_Constant());
        }))
      return std::nullopt;
    for (OpOperand *input : op.getDpsInputOperands())
      if (std::optional<Cut> cut =
              isContraction ? toLoop(*input, findRepeat(input->get()))
                            : std::nullopt)
        return cut;
    for (OpOperand *input : op.getDpsInputOperands())
      if (Operation *seam = input->get().getDefiningOp(); seams.contains(seam))
        return toLoop(*input, getCut(cast<tensor::CollapseShapeOp>(seam)));
    return std::nullopt;
  }
};

} // namespace
} // namespace tercet
