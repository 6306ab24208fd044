#include "compiler/frontend/builder/RunningTotals.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::frontend {

/// The element `distance` before the current one of `body` along the axis:
/// whether there is one, and if so its value.
static std::pair<Scalar, Scalar> readBehind(Body &body, const Tensor &x,
                                            ArrayRef<Expr> steps,
                                            const Expr &distance) {
  Scalars position = body.indices(loopRange(0, x.getRank()));
  Scalar exists = Scalar::constant(body.ir, body.ir.getI1Type(), 1);
  for (auto [dimension, index] : llvm::enumerate(position)) {
    Expr offset = steps[dimension] * distance;
    if (offset == 0)
      continue;
    Scalar moved = index - body.size(offset);
    exists = exists & (moved >= 0) & (moved < body.size(x.shape[dimension]));
    index = exists.select(moved, index);
  }
  return {exists, body.read(x, position)};
}

Tensor computeRunningTotals(Builder &builder, const Tensor &x,
                            ArrayRef<Expr> steps, Combiner combiner,
                            bool isExclusive) {
  Expr length;
  for (auto [step, size] : llvm::zip_equal(steps, x.shape))
    length = length + step * step * size;

  Tensor totals = convert(builder, x, getWideType(x.type));
  if (isExclusive) {
    Scalar identity = getIdentity(builder, combiner, totals.type);
    totals = generate(builder, x.shape, totals.type, {}, [&](Body &body) {
      auto [exists, value] = readBehind(body, totals, steps, 1);
      return exists.select(value, identity);
    });
  }

  // Each element holds the total of the `distance` elements that end at it.
  ImplicitLocOpBuilder &ir = builder.ir;
  Value end = builder.sizes.materialize(length);
  SmallVector<Value> start{builder.sizes.materialize(1),
                           builder.materialize(totals)};
  auto buildCondition = [&](OpBuilder &, Location, ValueRange state) {
    ir.create<scf::ConditionOp>(
        ir.create<arith::CmpIOp>(arith::CmpIPredicate::ult, state[0], end),
        state);
  };
  auto buildStep = [&](OpBuilder &, Location, ValueRange state) {
    Sizes::Scope scope(builder.sizes, 1);
    Tensor previous{.type = totals.type, .shape = x.shape, .value = state[1]};
    Expr distance = builder.sizes.define(state[0]);
    Tensor next = generate(
        builder, x.shape, totals.type, access(previous), [&](Body &body) {
          auto [exists, value] = readBehind(body, previous, steps, distance);
          return exists.select(combine(combiner, value, body[0]), body[0]);
        });
    ir.create<scf::YieldOp>(
        ValueRange{ir.create<arith::AddIOp>(state[0], state[0]),
                   builder.castTo(next.value, state[1].getType())});
  };
  Value result = ir.create<scf::WhileOp>(ValueRange(start).getTypes(), start,
                                         buildCondition, buildStep)
                     .getResult(1);
  return convert(builder,
                 {.type = totals.type, .shape = x.shape, .value = result},
                 x.type);
}

} // namespace tercet::frontend
