// CumSum and CumProd, in a logarithmic number of elementwise steps.

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The element `distance` before the current one of `body` along the axis:
/// whether there is one, and if so its value.
std::pair<Scalar, Scalar> readBehind(Body &body, const Tensor &x,
                                     const Axes &axis, const Expr &distance) {
  Scalars position = body.indices(loopRange(0, x.getRank()));
  Scalar exists = Scalar::constant(body.ir, body.ir.getI1Type(), 1);
  for (auto [dimension, index] : llvm::enumerate(position)) {
    Expr offset = axis.contains(dimension) * distance;
    if (offset == 0)
      continue;
    Scalar moved = index - body.size(offset);
    exists = exists & (moved >= 0) & (moved < body.size(x.shape[dimension]));
    index = exists.select(moved, index);
  }
  return {exists, body.read(x, position)};
}

template <Combiner C>
LogicalResult lowerScan(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<Expr> given = builder.readInteger(node[1], "axis");
  if (failed(given))
    return failure();
  FailureOr<Axes> axis = Axes::resolve(builder, *given, x.getRank());
  if (failed(axis))
    return failure();
  int64_t direction = node.getInt("reverse", 0) ? -1 : 1;
  Expr length;
  for (auto [dimension, size] : llvm::enumerate(x.shape))
    length = length + axis->contains(dimension) * size;

  Tensor totals = convert(builder, x, getWideType(x.type));
  if (node.getInt("exclusive", 0)) {
    Scalar identity = getIdentity(builder, C, totals.type);
    totals = generate(builder, x.shape, totals.type, {}, [&](Body &body) {
      auto [exists, value] = readBehind(body, totals, *axis, direction);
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
    Expr distance = builder.sizes.define(state[0]) * direction;
    Tensor next = generate(
        builder, x.shape, totals.type, access(previous), [&](Body &body) {
          auto [exists, value] = readBehind(body, previous, *axis, distance);
          return exists.select(combine(C, value, body[0]), body[0]);
        });
    ir.create<scf::YieldOp>(
        ValueRange{ir.create<arith::AddIOp>(state[0], state[0]),
                   builder.castTo(next.value, state[1].getType())});
  };
  Value result = ir.create<scf::WhileOp>(ValueRange(start).getTypes(), start,
                                         buildCondition, buildStep)
                     .getResult(1);
  return node.yield(
      convert(builder, {.type = totals.type, .shape = x.shape, .value = result},
              x.type));
}

} // namespace

void addScans(LoweringTable &table) {
  table["CumProd"] = lowerScan<Combiner::Product>;
  table["CumSum"] = lowerScan<Combiner::Sum>;
}

} // namespace tercet::frontend
