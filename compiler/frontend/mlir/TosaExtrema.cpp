// TOSA's maxima and minima along an axis. Upstream starts each from the largest
// finite float, which then takes the place of an infinity.

#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/frontend/mlir/TosaBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

using namespace mlir;

namespace tercet {
namespace {

template <typename T>
SmallVector<T> dropAxis(SmallVector<T> list, unsigned axis) {
  list.erase(list.begin() + axis);
  return list;
}

template <typename Op>
LogicalResult lowerReduction(Op op, PatternRewriter &rewriter) {
  if (!TosaBuilder::suits(op))
    return failure();
  TosaBuilder tosa(op, rewriter);
  Builder &b = tosa.b;
  Extremum extremum{.isMaximum = std::is_same_v<Op, tosa::ReduceMaxOp>,
                    .ignoresNaN = op.getNanMode() == "IGNORE"};
  unsigned axis = op.getAxis();
  SmallVector<Index> sizes = tosa.getSizes(op.getInput());
  SmallVector<AffineExpr> loops = tosa.getLoops(0, sizes.size());
  Type element = getElementTypeOrSelf(op.getInput());
  Value reduced = tosa.makeGeneric(
      op.getInput(),
      tosa.fill(dropAxis(sizes, axis), extremum.getStart(b, element)),
      {loops, dropAxis(loops, axis)}, [&](ValueRange in) {
        return Values{extremum.combine(b, in[0], in[1])};
      })[0];
  sizes[axis] = Index(b, 1);
  return tosa.finish(tosa.makeGeneric(
      reduced, tosa.makeEmpty(sizes, element), {dropAxis(loops, axis), loops},
      [](ValueRange in) { return Values{in[0]}; })[0]);
}

/// Whether `next` takes the place of `best`. The first of equals stays.
Value beats(Builder &b, Extremum extremum, Value next, Value best) {
  if (next.getType().isInteger())
    return b.create<arith::CmpIOp>(arith::CmpIPredicate::sgt, next, best);
  // A NaN loses to all if it is ignored, and otherwise wins.
  Value decisive = extremum.ignoresNaN ? next : best;
  return both(
      b, b.create<arith::CmpFOp>(arith::CmpFPredicate::UGT, next, best),
      b.create<arith::CmpFOp>(arith::CmpFPredicate::ORD, decisive, decisive));
}

LogicalResult lowerArgMax(tosa::ArgMaxOp op, PatternRewriter &rewriter) {
  if (!TosaBuilder::suits(op))
    return failure();
  TosaBuilder tosa(op, rewriter);
  Builder &b = tosa.b;
  Extremum extremum{.isMaximum = true,
                    .ignoresNaN = op.getNanMode() == "IGNORE"};
  unsigned axis = op.getAxis();
  SmallVector<Index> sizes = tosa.getSizes(op.getInput());
  SmallVector<AffineExpr> loops = tosa.getLoops(0, sizes.size());
  Type position = getElementTypeOrSelf(op.getType());
  Values starts = {
      tosa.fill(dropAxis(sizes, axis), tosa.getZero(position)),
      tosa.fill(dropAxis(sizes, axis),
                extremum.getStart(b, getElementTypeOrSelf(op.getInput())))};
  auto step = [&](ValueRange in) {
    Value next = in[0], bestAt = in[1], best = in[2];
    Value wins = beats(b, extremum, next, best);
    Value here =
        b.create<arith::IndexCastOp>(position, Value(tosa.getIndex(axis)));
    return Values{b.create<arith::SelectOp>(wins, here, bestAt),
                  b.create<arith::SelectOp>(wins, next, best)};
  };
  return tosa.finish(tosa.makeGeneric(op.getInput(), starts,
                                      {loops, dropAxis(loops, axis)}, step)[0]);
}

} // namespace

void populateTosaExtremumPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerArgMax)
      .add(lowerReduction<tosa::ReduceMaxOp>)
      .add(lowerReduction<tosa::ReduceMinOp>);
}

} // namespace tercet
