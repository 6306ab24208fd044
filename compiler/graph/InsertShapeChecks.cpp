#include "compiler/graph/Passes.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_INSERTSHAPECHECKS
#include "compiler/graph/Passes.h.inc"

namespace {

void require(Builder &b, Value condition, const Twine &message,
             ArrayRef<Index> values) {
  if (!matchPattern(condition, m_One()))
    b.create<RequireOp>(condition, message.str(),
                        Values(values.begin(), values.end()));
}

void requireSize(Builder &b, const Twine &what, Index expected, Index actual) {
  require(b, actual.equals(expected), what + " should be {}, but is {}",
          {expected, actual});
}

void requireNotNegative(Builder &b, Index size) {
  if (!Value(size).getDefiningOp<tensor::DimOp>())
    require(b, Index(b, 0) <= size, "a size is negative: {}", {size});
}

/// The least and greatest value of `expr` over loops that are not empty.
std::pair<Index, Index> getBounds(Builder &b, AffineExpr expr,
                                  ArrayRef<Index> loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return {Index(b, 0), loops[dim.getPosition()] - 1};
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {Index(b, constant.getValue()), Index(b, constant.getValue())};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto [low, high] = getBounds(b, binary.getLHS(), loops);
  auto [rightLow, right] = getBounds(b, binary.getRHS(), loops);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return {low + rightLow, high + right};
  case AffineExprKind::Mul:
    return right.getConstant() < 0 ? std::pair(high * right, low * right)
                                   : std::pair(low * right, high * right);
  case AffineExprKind::FloorDiv:
    return {low.floorDiv(right), high.floorDiv(right)};
  case AffineExprKind::CeilDiv:
    return {(low + right - 1).floorDiv(right),
            (high + right - 1).floorDiv(right)};
  default:
    return {Index(b, 0), (right - 1).onlyIf(low < 0, high.min(right - 1))};
  }
}

bool dividesByPositiveConstants(AffineMap map) {
  bool valid = true;
  for (AffineExpr result : map.getResults())
    result.walk([&](AffineExpr expr) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
      if (!binary || expr.getKind() == AffineExprKind::Add)
        return;
      auto right = dyn_cast<AffineConstantExpr>(binary.getRHS());
      valid &= right &&
               (expr.getKind() == AffineExprKind::Mul || right.getValue() > 0);
    });
  return valid;
}

LogicalResult checkOperands(Builder &b, linalg::LinalgOp op) {
  if (!llvm::all_of(op.getIndexingMapsArray(), dividesByPositiveConstants))
    return op.emitError("an indexing map may only multiply by constants and "
                        "divide by positive constants");
  SmallVector<Index> loops = getLoopSizes(
      op, [&](Value tensor, int64_t dim) { return getSize(b, tensor, dim); });
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [dimension, expr] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      std::string what = llvm::formatv("dimension {0} of operand {1}",
                                       dimension, operand.getOperandNumber());
      Index size = getSize(b, operand.get(), static_cast<int64_t>(dimension));
      if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
        requireSize(b, what, loops[dim.getPosition()], size);
        continue;
      }
      auto [low, high] = getBounds(b, expr, loops);
      Value valid = both(b, low.isBelow(size), high.isBelow(size));
      for (Index loop : loops)
        valid = either(b, valid, loop.equals(0));
      require(b, valid, what + " has size {}, but is indexed from {} to {}",
              {size, low, high});
    }
  }
  return success();
}

void checkSlice(Builder &b, OffsetSizeAndStrideOpInterface op, Value whole) {
  for (auto [dimension, offset, length, stride, size] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedSizes(),
                       op.getMixedStrides(), getSizes(b, whole))) {
    Index first = Index::get(b, offset);
    Index count = Index::get(b, length);
    requireNotNegative(b, count);
    Index last = first + (count - 1).max(0) * Index::get(b, stride);
    require(b,
            either(b, count.equals(0),
                   both(b, first.isBelow(size), last.isBelow(size))),
            "dimension " + Twine(dimension) +
                " has size {}, but is sliced from {} to {}",
            {size, first, last});
  }
}

void checkInsertSlice(Builder &b, tensor::InsertSliceOp op) {
  checkSlice(b, op, op.getDest());
  llvm::SmallBitVector dropped = op.getDroppedDims();
  int64_t next = 0;
  for (auto [dimension, size] : llvm::enumerate(op.getMixedSizes()))
    if (!dropped[dimension])
      requireSize(b, "dimension " + Twine(dimension) + " of the source",
                  Index::get(b, size), getSize(b, op.getSource(), next++));
}

void checkExpand(Builder &b, tensor::ExpandShapeOp op) {
  SmallVector<Index> sizes = getSizes(b, op.getResult());
  for (Index size : sizes)
    requireNotNegative(b, size);
  for (auto [source, group] : llvm::enumerate(op.getReassociationIndices())) {
    Index before = getSize(b, op.getSrc(), static_cast<int64_t>(source));
    Index after = product(b, ArrayRef(sizes).slice(group[0], group.size()));
    require(b, after.equals(before), "{} elements cannot be reshaped into {}",
            {before, after});
  }
}

void checkPad(Builder &b, tensor::PadOp op) {
  for (auto [source, low, high, result] :
       llvm::zip(getSizes(b, op.getSource()), op.getMixedLowPad(),
                 op.getMixedHighPad(), getSizes(b, op.getResult()))) {
    requireNotNegative(b, result);
    requireSize(b, "a padded size", result,
                source + Index::get(b, low) + Index::get(b, high));
  }
}

void checkConcat(Builder &b, tensor::ConcatOp op) {
  for (auto [dimension, size] : llvm::enumerate(getSizes(b, op.getResult()))) {
    Index total(b, 0);
    for (auto [position, input] : llvm::enumerate(op.getInputs())) {
      Index part = getSize(b, input, static_cast<int64_t>(dimension));
      if (dimension == op.getDim())
        total = total + part;
      else
        requireSize(
            b, "dimension " + Twine(dimension) + " of input " + Twine(position),
            size, part);
    }
    if (dimension == op.getDim())
      requireSize(b, "the concatenated size", size, total);
  }
}

void checkScatter(Builder &b, ScatterOp op) {
  SmallVector<Index> updates = getSizes(b, op.getUpdates());
  for (auto [position, dim] : llvm::enumerate(op.getBatchDims()))
    requireSize(b, "dimension " + Twine(position) + " of the indices",
                updates[dim],
                getSize(b, op.getIndices(), static_cast<int64_t>(position)));
  for (auto [dim, size] : llvm::enumerate(getSizes(b, op.getDestination()))) {
    std::optional<int64_t> along = op.findUpdateDim(static_cast<int64_t>(dim));
    Index extent = along ? updates[*along] : Index(b, 1);
    if (llvm::is_contained(op.getIndexDims(), dim)) {
      // The op checks its indices, but never runs if its result is known to be
      // empty. No index fits a dimension that is shorter than the window.
      if (op.getDropOutOfRange() ||
          !llvm::is_contained(op.getType().getShape(), 0))
        continue;
      for (int64_t batch : op.getBatchDims())
        extent = Index(b, 0).onlyIf(updates[batch].equals(0), extent);
    }
    require(b, extent <= size,
            "dimension " + Twine(dim) +
                " of the destination has size {}, but the updates need {}",
            {size, extent});
  }
}

void checkIndices(Builder &b, Value tensor, MutableOperandRange indices) {
  for (auto [index, size] : llvm::zip(indices, getSizes(b, tensor)))
    if (!index.get().getDefiningOp<CheckIndexOp>())
      index.set(b.createOrFold<CheckIndexOp>(index.get(), size));
}

bool fitsInAddressSpace(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return !tensor ||
         countStaticBytes(tensor.getShape(), tensor.getElementType());
}

LogicalResult checkTypes(Operation *op) {
  SmallVector<Type> types(op->getResultTypes());
  llvm::append_range(types, op->getOperandTypes());
  for (Type type : types)
    if (!fitsInAddressSpace(type))
      return op->emitError("the size of ") << type << " overflows 64 bits";
  return success();
}

LogicalResult insertChecks(Operation *operation) {
  Builder b(operation->getLoc(), operation);
  if (failed(checkTypes(operation)))
    return failure();
  if (auto op = dyn_cast<linalg::LinalgOp>(operation))
    return checkOperands(b, op);
  TypeSwitch<Operation *>(operation)
      .Case<tensor::EmptyOp, tensor::SplatOp, tensor::GenerateOp>([&](auto op) {
        for (Index size : getSizes(b, op.getResult()))
          requireNotNegative(b, size);
      })
      .Case([&](tensor::CastOp op) {
        for (auto [dimension, size] :
             llvm::enumerate(getSizes(b, op.getResult())))
          requireSize(
              b, "dimension " + Twine(dimension), size,
              getSize(b, op.getSource(), static_cast<int64_t>(dimension)));
      })
      .Case([&](tensor::DimOp op) {
        if (!op.getConstantIndex())
          op.getIndexMutable().set(b.create<CheckIndexOp>(
              op.getIndex(), Index(b, op.getSource().getType().getRank())));
      })
      .Case(
          [&](tensor::ExtractSliceOp op) { checkSlice(b, op, op.getSource()); })
      .Case([&](tensor::InsertSliceOp op) { checkInsertSlice(b, op); })
      .Case([&](tensor::ExpandShapeOp op) { checkExpand(b, op); })
      .Case([&](tensor::PadOp op) { checkPad(b, op); })
      .Case([&](tensor::ConcatOp op) { checkConcat(b, op); })
      .Case([&](ScatterOp op) { checkScatter(b, op); })
      .Case([&](tensor::ExtractOp op) {
        checkIndices(b, op.getTensor(), op.getIndicesMutable());
      })
      .Case([&](tensor::InsertOp op) {
        checkIndices(b, op.getDest(), op.getIndicesMutable());
      });
  return success();
}

struct InsertShapeChecks : impl::InsertShapeChecksBase<InsertShapeChecks> {
  void runOnOperation() override {
    if (getOperation()
            .walk([](Operation *op) {
              return failed(insertChecks(op)) ? WalkResult::interrupt()
                                              : WalkResult::advance();
            })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet
