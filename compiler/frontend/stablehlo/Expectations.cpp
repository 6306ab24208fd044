// The custom calls with which StableHLO's test programs check themselves. Their
// tolerances are those of StableHLO's own interpreter.

#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/ScalarFunctions.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

using Agreement = std::function<Scalar(const Scalar &, const Scalar &)>;

Scalar areEqual(const Scalar &x, const Scalar &y) { return x.equals(y); }

Scalar areSame(const Scalar &x, const Scalar &y) {
  return x.equals(y) | (x.isNaN() & y.isNaN());
}

Scalar areWithin(double tolerance, const Scalar &x, const Scalar &y) {
  if (!x.isFloat())
    return x.equals(y);
  return areSame(x, y) | ((x.widen() - y.widen()).abs() <= tolerance);
}

/// How many floats lie between 0 and `x`, with its sign.
Scalar countUlps(const Scalar &x) {
  Scalar order = toTotalOrder(x);
  return (order < 0).select(order + 1, order);
}

Scalar areWithinUlps(int ulps, const Scalar &x, const Scalar &y) {
  Scalar first = countUlps(x), second = countUlps(y);
  Scalar areFinite = (x.abs() < INFINITY) & (y.abs() < INFINITY);
  return areSame(x, y) |
         (areFinite & (first.max(second) <= first.min(second) + ulps));
}

FailureOr<Expr> countDisagreements(Instruction &op, const Agreement &agrees) {
  if (!op.expect(op[0].type == op[1].type, "operands of one type") ||
      !op.requireShape(op[0], op[1].shape, "the result"))
    return failure();
  return op.builder.readInteger(
      reduce(op.builder, op[0].shape, {}, Combiner::Sum,
             op.builder.ir.getI64Type(), {access(op[0]), access(op[1])},
             [&](Body &in) { return ~agrees(in[0], in[1]); }),
      "the count");
}

LogicalResult lowerExpectation(const Agreement &agrees, Instruction &op) {
  FailureOr<Expr> count = countDisagreements(op, agrees);
  return success(succeeded(count) &&
                 op.require(equal(*count, 0),
                            getKey(op.op) + " fails at {} of {} elements",
                            {*count, symbolic::product(op[0].shape)}));
}

LogicalResult lowerExpectClose(Instruction &op) {
  if (!op.expect(op[0].type.isFloat() &&
                     op[0].type.getIntOrFloatBitWidth() >= 16,
                 "floats of at least 16 bits"))
    return failure();
  return lowerExpectation(std::bind_front(areWithinUlps, 3), op);
}

/// It gives its verdict as a result.
LogicalResult lowerComparison(Instruction &op) {
  FailureOr<Expr> count =
      countDisagreements(op, std::bind_front(areWithin, 1e-4));
  return failed(count) ? failure()
                       : op.yield(Tensor::ofElements(op.builder.ir.getI1Type(),
                                                     {}, {equal(*count, 0)}));
}

} // namespace

void addExpectations(LoweringTable &table) {
  table["@check.eq"] = {lowerComparison, 2};
  table["@check.expect_almost_eq"] = {
      std::bind_front(lowerExpectation, std::bind_front(areWithin, 1e-3)), 2,
      0};
  table["@check.expect_close"] = {lowerExpectClose, 2, 0};
  table["@check.expect_eq"] = {std::bind_front(lowerExpectation, areEqual), 2,
                               0};
}

} // namespace tercet::frontend::stablehlo
