// Upstream's patterns for this can give a result the wrong dynamic size, and
// turn an index such as `i + j` into `i` although the operand is longer than
// the loop.

#include "compiler/graph/Passes.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;
using llvm::SmallBitVector;

namespace tercet {
#define GEN_PASS_DEF_DROPUNITDIMS
#include "compiler/graph/Passes.h.inc"

namespace {

RankedTensorType typeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

template <typename T>
SmallVector<T> without(ArrayRef<T> all, const SmallBitVector &dropped) {
  SmallVector<T> kept;
  for (auto [position, item] : llvm::enumerate(all))
    if (!dropped[position])
      kept.push_back(item);
  return kept;
}

SmallBitVector findUnitDims(Value tensor) {
  SmallBitVector units;
  for (int64_t size : typeOf(tensor).getShape())
    units.push_back(size == 1);
  return units;
}

/// Each dropped dimension joins the kept one before it, or else the first.
SmallVector<ReassociationIndices> groupDims(const SmallBitVector &dropped) {
  SmallVector<ReassociationIndices> groups(dropped.size() - dropped.count());
  size_t kept = 0;
  for (unsigned dimension = 0; dimension < dropped.size() && !groups.empty();
       ++dimension) {
    kept += !dropped[dimension];
    groups[std::max<size_t>(kept, 1) - 1].push_back(dimension);
  }
  return groups;
}

RankedTensorType withUnits(RankedTensorType type, const SmallBitVector &units) {
  SmallVector<int64_t> shape(type.getShape());
  for (unsigned dimension : units.set_bits())
    shape[dimension] = 1;
  return type.clone(shape);
}

/// The source of a reshape that only adds or drops unit dimensions, or null.
Value getUnitReshapeSource(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op))
    return {};
  auto others = [](Value value) {
    return without(typeOf(value).getShape(), findUnitDims(value));
  };
  return others(tensor) == others(op->getOperand(0)) ? op->getOperand(0)
                                                     : Value();
}

Value collapse(Builder &b, Value tensor, SmallBitVector dropped) {
  if (dropped == findUnitDims(tensor)) {
    while (Value source = getUnitReshapeSource(tensor))
      tensor = source;
    dropped = findUnitDims(tensor);
  }
  if (dropped.none())
    return tensor;
  RankedTensorType type = typeOf(tensor);
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return createEmpty(b, type.clone(without(type.getShape(), dropped)),
                       without<Index>(getSizes(b, tensor), dropped));
  return b.create<tensor::CollapseShapeOp>(
      b.createOrFold<tensor::CastOp>(withUnits(type, dropped), tensor),
      groupDims(dropped));
}

Value expand(Builder &b, Value tensor, RankedTensorType type,
             const SmallBitVector &dropped) {
  if (dropped.none())
    return tensor;
  SmallVector<OpFoldResult> sizes;
  int64_t kept = 0;
  for (auto [dimension, size] : llvm::enumerate(type.getShape())) {
    Index known = dropped[dimension] ? Index(b, 1) : getSize(b, tensor, kept++);
    sizes.push_back(ShapedType::isDynamic(size) && !dropped[dimension]
                        ? OpFoldResult(Value(known))
                        : known.getFoldResult());
  }
  return b.createOrFold<tensor::CastOp>(
      type, b.create<tensor::ExpandShapeOp>(withUnits(type, dropped), tensor,
                                            groupDims(dropped), sizes));
}

/// What each loop becomes: 0, or one of the loops that are kept.
SmallVector<AffineExpr> renumber(Builder &b, const SmallBitVector &dropped) {
  SmallVector<AffineExpr> loops;
  for (unsigned loop = 0, kept = 0; loop < dropped.size(); ++loop)
    loops.push_back(dropped[loop] ? b.getAffineConstantExpr(0)
                                  : b.getAffineDimExpr(kept++));
  return loops;
}

SmallBitVector findDroppableLoops(Builder &b, GenericOp op) {
  SmallVector<Index> sizes = getLoopSizes(
      op, [&](Value tensor, int64_t dim) { return getSize(b, tensor, dim); });
  SmallBitVector units(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [expr, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   op.getShape(&operand)))
      if (isa<AffineDimExpr>(expr) && size == 1)
        units.set(cast<AffineDimExpr>(expr).getPosition());

  // An index that is a bare loop says that the two have the same size.
  auto wouldMislead = [&](Value tensor, int64_t dimension, AffineExpr expr) {
    auto bare = dyn_cast<AffineDimExpr>(expr.replaceDims(renumber(b, units)));
    return bare && !isa<AffineDimExpr>(expr) &&
           without<Index>(sizes, units)[bare.getPosition()].getFoldResult() !=
               getSize(b, tensor, dimension).getFoldResult();
  };
  // Keeping a loop can make another index bare.
  for (size_t before = units.size() + 1; units.count() < before;) {
    before = units.count();
    for (OpOperand &operand : op->getOpOperands())
      for (auto [dimension, expr] :
           llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
        if (wouldMislead(operand.get(), static_cast<int64_t>(dimension), expr))
          for (unsigned loop = 0; loop < units.size(); ++loop)
            units[loop] = units[loop] && !expr.isFunctionOfDim(loop);
  }
  return units;
}

void dropUnitDims(Builder &b, GenericOp op) {
  SmallBitVector unitLoops = findDroppableLoops(b, op);
  SmallVector<AffineExpr> loops = renumber(b, unitLoops);
  unsigned keptLoops = unitLoops.size() - unitLoops.count();

  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    SmallBitVector dropped;
    for (auto [expr, size] :
         llvm::zip(map.getResults(), op.getShape(&operand))) {
      auto bare = dyn_cast<AffineDimExpr>(expr);
      dropped.push_back(bare ? unitLoops[bare.getPosition()] : size == 1);
    }
    maps.push_back(map.replaceDimsAndSymbols(loops, {}, keptLoops, 0)
                       .dropResults(dropped));
    if (op.isScalar(&operand))
      continue;
    b.setInsertionPoint(op);
    operand.set(collapse(b, operand.get(), dropped));
    if (!op.isDpsInit(&operand))
      continue;
    Value result = op.getTiedOpResult(&operand);
    RankedTensorType type = typeOf(result);
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    result.setType(operand.get().getType());
    b.setInsertionPointAfter(op);
    Value restored = expand(b, result, type, dropped);
    for (OpOperand *use : uses)
      use->set(restored);
  }
  ShardGrid::renumber(op, loops);
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  op.setIteratorTypesAttr(
      b.getArrayAttr(without(op.getIteratorTypes().getValue(), unitLoops)));
  op.walk([&](linalg::IndexOp index) {
    b.setInsertionPoint(index);
    if (auto kept = dyn_cast<AffineDimExpr>(loops[index.getDim()]))
      index.setDim(kept.getPosition());
    else
      IRRewriter(b).replaceOp(index, Value(Index(b, 0)));
  });
}

void dropUnitDims(Builder &b, ScatterOp op) {
  SmallBitVector units = findUnitDims(op.getUpdates());
  SmallVector<AffineExpr> dims = renumber(b, units);
  SmallBitVector unitIndices;
  SmallVector<int64_t> batchDims;
  for (int64_t dim : op.getBatchDims()) {
    unitIndices.push_back(units[dim]);
    if (auto kept = dyn_cast<AffineDimExpr>(dims[dim]))
      batchDims.push_back(kept.getPosition());
  }
  unitIndices.push_back(false);
  op.getUpdatesMutable().set(collapse(b, op.getUpdates(), units));
  op.getIndicesMutable().set(collapse(b, op.getIndices(), unitIndices));
  op.setBatchDims(batchDims);
  op.setUpdateDims(without(op.getUpdateDims(), units));
}

struct DropUnitDims : impl::DropUnitDimsBase<DropUnitDims> {
  void runOnOperation() override {
    // In order, so that an op finds the reshapes that its producers left.
    getOperation().walk([](Operation *op) {
      Builder b(op->getLoc(), op);
      if (auto generic = dyn_cast<GenericOp>(op))
        dropUnitDims(b, generic);
      else if (auto scatter = dyn_cast<ScatterOp>(op))
        dropUnitDims(b, scatter);
      else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
        insert.getSourceMutable().set(
            collapse(b, insert.getSource(), findUnitDims(insert.getSource())));
    });
  }
};

} // namespace
} // namespace tercet
