#include "compiler/devices/GenericPiece.h"

#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

/// Larger ones could make the host's arithmetic overflow.
constexpr int64_t kMaxFactor = int64_t{1} << 20;

int64_t getConstantOperand(AffineBinaryOpExpr expr) {
  auto constant = dyn_cast<AffineConstantExpr>(expr.getRHS());
  return constant ? constant.getValue() : -1;
}

std::optional<int64_t> findPeriod(AffineExpr expr, unsigned loop) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue() < 0 ? std::nullopt : std::optional(1);
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return 1;
  std::optional<int64_t> left = findPeriod(binary.getLHS(), loop);
  std::optional<int64_t> right = findPeriod(binary.getRHS(), loop);
  if (!left || !right || std::max(*left, *right) > kMaxFactor)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return std::lcm(*left, *right);
  int64_t constant = getConstantOperand(binary);
  if (constant < 1 || constant > kMaxFactor)
    return std::nullopt;
  bool divides =
      expr.getKind() != AffineExprKind::Mul && expr.isFunctionOfDim(loop);
  return *left * (divides ? constant : 1);
}

/// In a piece, an index is `shift` plus the same expression of the piece's own
/// loops, which is at most `last`.
struct Reach {
  Index shift;
  Index last;
};

Reach findReach(Builder &b, AffineExpr expr, const Box &loops) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {Index(b, 0), Index(b, constant.getValue())};
  if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
    const Range &range = loops[loop.getPosition()];
    return {range.start, (range.size - 1).max(0)};
  }
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto [shift, last] = findReach(b, binary.getLHS(), loops);
  int64_t constant = getConstantOperand(binary);
  switch (expr.getKind()) {
  case AffineExprKind::Add: {
    Reach right = findReach(b, binary.getRHS(), loops);
    return {shift + right.shift, last + right.last};
  }
  case AffineExprKind::Mul:
    return {shift * constant, last * constant};
  case AffineExprKind::FloorDiv:
    return {shift / constant, last / constant};
  case AffineExprKind::CeilDiv:
    return {shift / constant, last.ceilDiv(constant)};
  default:
    return {Index(b, 0), last.min(constant - 1)};
  }
}

/// A check that does not wrap gives its index, or fails.
Value skipCheck(Value index) {
  auto check = index.getDefiningOp<CheckIndexOp>();
  return check && !check.getWrap() ? check.getIndex() : index;
}

class PieceBuilder {
public:
  PieceBuilder(Pieces &pieces, GenericOp op, const Box &box, int64_t device)
      : pieces(pieces), b(pieces.b), op(op), box(box), device(device),
        whole(getWholeBox(b, getLoopSizes(op, [&](Value tensor, int64_t dim) {
                            return getSize(b, tensor, dim);
                          }))) {}

  GenericOp build() {
    Values operands;
    for (OpOperand &operand : op->getOpOperands())
      operands.push_back(fetchOperand(operand));
    piece = cast<GenericOp>(b.clone(*op));
    piece->setOperands(operands);
    for (auto [result, init] :
         llvm::zip_equal(piece.getResults(), piece.getOutputs()))
      result.setType(init.getType());
    ShardGrid::remove(piece);
    pin(piece, device);

    OpBuilder::InsertionGuard guard(b);
    tensor::ExtractOp gather =
        box.size() > whole.size() ? findGather(piece) : nullptr;
    SmallVector<tensor::ExtractOp> reads;
    piece.walk([&](tensor::ExtractOp read) { reads.push_back(read); });
    for (tensor::ExtractOp read : reads)
      redirect(read, read == gather);
    piece.walk([&](linalg::IndexOp counter) {
      Index start = box[counter.getDim()].start;
      if (start.is(0))
        return;
      b.setInsertionPointAfter(counter);
      auto shifted = b.create<arith::AddIOp>(counter, start);
      counter.getResult().replaceAllUsesExcept(shifted, shifted);
    });
    return piece;
  }

private:
  bool isCut(unsigned loop) const { return !box[loop].isSame(whole[loop]); }

  Value fetchOperand(OpOperand &operand) {
    if (op.isScalar(&operand))
      return operand.get();
    Box part = getWholeBox(b, operand.get());
    for (auto [range, expr] : llvm::zip_equal(
             part, op.getMatchingIndexingMap(&operand).getResults())) {
      if (llvm::none_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
            return expr.isFunctionOfDim(loop) && isCut(loop);
          }))
        continue;
      if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
        range = box[loop.getPosition()];
        continue;
      }
      auto [shift, last] = findReach(b, expr, box);
      range = Range::clamp(shift, shift + last + 1, range.size);
    }

    SmallVector<unsigned> reductions;
    op.getReductionDims(reductions);
    if (!op.isDpsInit(&operand) || llvm::all_of(reductions, [&](unsigned loop) {
          return box[loop].start.is(0);
        }))
      return pieces.fetch(operand.get(), part, device);
    Value neutral = b.create<arith::ConstantOp>(
        getNeutralElement(findCombiners(op).front()));
    return mapElements(b, createEmpty(b, part, operand.get()), {},
                       [&](ValueRange) { return neutral; });
  }

  /// The least and the greatest value of an index in the body.
  struct Bounds {
    Index least;
    Index greatest;
    bool varies = false;
    bool dependsOnCut = false;
  };

  std::optional<Bounds> findBounds(Value index, int depth = 6) {
    index = skipCheck(index);
    if (getConstantIntValue(index) ||
        !piece.getRegion().isAncestor(index.getParentRegion()))
      return Bounds{Index(b, index), Index(b, index)};
    if (std::optional<unsigned> loop = findLoop(index)) {
      const Range &range = box[*loop];
      return Bounds{range.start, range.start + range.size - 1, true,
                    isCut(*loop)};
    }
    Operation *step = index.getDefiningOp();
    if (depth == 0 ||
        !isa_and_present<arith::AddIOp, arith::MulIOp, arith::SubIOp>(step))
      return std::nullopt;
    std::optional<Bounds> x = findBounds(step->getOperand(0), depth - 1);
    std::optional<Bounds> y = findBounds(step->getOperand(1), depth - 1);
    if (!x || !y)
      return std::nullopt;
    bool varies = x->varies || y->varies;
    bool dependsOnCut = x->dependsOnCut || y->dependsOnCut;
    if (isa<arith::AddIOp>(step))
      return Bounds{x->least + y->least, x->greatest + y->greatest, varies,
                    dependsOnCut};
    if (isa<arith::SubIOp>(step))
      return Bounds{x->least - y->greatest, x->greatest - y->least, varies,
                    dependsOnCut};
    int64_t factor = getConstantIntValue(step->getOperand(1)).value_or(-1);
    if (!x->varies || factor < 0 || factor > kMaxFactor)
      return std::nullopt;
    return Bounds{x->least * factor, x->greatest * factor, true, dependsOnCut};
  }

  /// Has a read in the body use only the part that its indices reach.
  void redirect(tensor::ExtractOp read, bool isGather) {
    b.setInsertionPoint(piece);
    Box part = getWholeBox(b, read.getTensor());
    SmallVector<unsigned> guarded;
    for (auto [dimension, range, index] :
         llvm::enumerate(part, read.getIndices())) {
      std::optional<unsigned> loop = findLoop(index);
      if (isGather && !box[whole.size() + dimension].isWhole()) {
        range = box[whole.size() + dimension];
        guarded.push_back(dimension);
      } else if (loop && range.size.getFoldResult() ==
                             whole[*loop].size.getFoldResult()) {
        range = box[*loop];
      } else if (std::optional<Bounds> bounds = findBounds(index);
                 bounds && bounds->dependsOnCut) {
        range = Range::clamp(bounds->least, bounds->greatest + 1, range.size);
      }
    }
    read.getTensorMutable().set(pieces.fetch(read.getTensor(), part, device));

    b.setInsertionPoint(read);
    for (auto [range, index] : llvm::zip_equal(part, read.getIndicesMutable()))
      if (!range.start.is(0))
        index.set(b.create<arith::SubIOp>(index.get(), range.start));
    if (guarded.empty())
      return;
    Value isHere = flag(b, true);
    for (unsigned dimension : guarded)
      isHere = both(
          b, isHere,
          Index(b, read.getIndices()[dimension]).isBelow(part[dimension].size));
    Type type = read.getType();
    read.replaceAllUsesWith(branch(
        b, isHere, type, [&] { return Values{b.clone(*read)->getResult(0)}; },
        [&] {
          Type bits = b.getIntegerType(type.getIntOrFloatBitWidth());
          return Values{b.createOrFold<arith::BitcastOp>(
              type, b.create<arith::ConstantOp>(b.getZeroAttr(bits)))};
        })[0]);
    read.erase();
  }

  Pieces &pieces;
  Builder &b;
  GenericOp op;
  const Box &box;
  int64_t device;
  Box whole;
  GenericOp piece;
};

} // namespace

std::optional<int64_t> findPeriod(GenericOp op, unsigned loop) {
  int64_t period = 1;
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr expr : map.getResults()) {
      std::optional<int64_t> own =
          expr.isFunctionOfDim(loop) ? findPeriod(expr, loop) : 1;
      if (!own || std::max(*own, period) > kMaxFactor)
        return std::nullopt;
      period = std::lcm(period, *own);
    }
  return period;
}

tensor::ExtractOp findGather(GenericOp op) {
  if (op.getNumResults() != 1 || !isElementwise(op))
    return {};
  auto read = op.getBody()
                  ->getTerminator()
                  ->getOperand(0)
                  .getDefiningOp<tensor::ExtractOp>();
  return read && read->getParentOp() == op && read->hasOneUse() &&
                 !read.getType().isIndex()
             ? read
             : nullptr;
}

std::optional<unsigned> findLoop(Value index) {
  if (auto counter = skipCheck(index).getDefiningOp<linalg::IndexOp>())
    return counter.getDim();
  return std::nullopt;
}

GenericOp buildPiece(Pieces &pieces, GenericOp op, const Box &box,
                     int64_t device) {
  PinScope scope(pieces.b, device);
  return PieceBuilder(pieces, op, box, device).build();
}

} // namespace tercet
