#include "compiler/codegen/PlainArithmetic.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/NumericExtremum.h"
#include "compiler/codegen/TinyFloats.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tercet {
namespace {

/// Upstream lowers none of these.
void expandClassification(Operation *op) {
  Builder b(op->getLoc(), op);
  Value value = op->getOperand(0);
  auto getFormat = [&]() -> const llvm::fltSemantics & {
    return cast<FloatType>(getElementTypeOrSelf(value)).getFloatSemantics();
  };
  int leastExponent = APFloat::semanticsMinExponent(getFormat());
  // Not every narrow float has an infinity to compare with.
  if (isNarrowFloat(value.getType()))
    value = b.create<arith::ExtFOp>(
        withElement(value.getType(), b.getF32Type()), value);
  const llvm::fltSemantics &format = getFormat();
  Value size = b.create<math::AbsFOp>(value);
  auto compare = [&](arith::CmpFPredicate predicate,
                     const APFloat &limit) -> Value {
    return b.create<arith::CmpFOp>(
        predicate, size,
        createScalarOrSplatConstant(b, b.getLoc(), size.getType(), limit));
  };
  APFloat infinity = APFloat::getInf(format);
  IRRewriter(b).replaceOp(
      op, isa<math::IsInfOp>(op)
              ? compare(arith::CmpFPredicate::OEQ, infinity)
              : both(b, compare(arith::CmpFPredicate::OLT, infinity),
                     compare(arith::CmpFPredicate::OGE,
                             scalbn(APFloat::getOne(format), leastExponent,
                                    APFloat::rmTowardZero))));
}

/// Upstream has powers only of integers with a width.
void castIndices(math::IPowIOp op) {
  Builder b(op.getLoc(), op);
  auto cast = [&](Value value, Type element) -> Value {
    return b.create<arith::IndexCastOp>(withElement(op.getType(), element),
                                        value);
  };
  Value base = cast(op.getLhs(), b.getI64Type());
  Value power =
      b.create<math::IPowIOp>(base, cast(op.getRhs(), b.getI64Type()));
  IRRewriter(b).replaceOp(op, cast(power, b.getIndexType()));
}

/// Upstream's expansion has a -1 of only 64 bits.
void expandWideFloorDivision(arith::FloorDivSIOp op) {
  Type type = getElementTypeOrSelf(op.getType());
  if (type.isIndex() || type.getIntOrFloatBitWidth() <= 64)
    return;
  Builder b(op.getLoc(), op);
  Bits x(b, op.getLhs()), y(b, op.getRhs());
  Bits quotient(b, b.create<arith::DivSIOp>(x, y));
  Value isAbove =
      both(b, (x ^ y).isBelowSigned(0),
           b.create<arith::CmpIOp>(arith::CmpIPredicate::ne, quotient * y, x));
  IRRewriter(b).replaceOp(op, Value((quotient - 1).onlyIf(isAbove, quotient)));
}

/// compiler-rt has no conversion from more than 64 bits to a 16-bit float.
void convertWideThroughF32(Operation *op) {
  if (!isa<arith::SIToFPOp, arith::UIToFPOp>(op) ||
      getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth() <= 64)
    return;
  Value result = op->getResult(0);
  Type type = result.getType();
  if (getElementTypeOrSelf(type).getIntOrFloatBitWidth() != 16)
    return;
  Builder b(op->getLoc(), op->getNextNode());
  result.setType(withElement(type, b.getF32Type()));
  auto rounded = b.create<arith::TruncFOp>(type, result);
  result.replaceAllUsesExcept(rounded, rounded);
}

WalkResult checkRounding(arith::TruncFOp op) {
  if (op.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
      arith::RoundingMode::to_nearest_even)
    return op.emitError(
        "only rounding to nearest, with ties to even, is supported");
  op.removeRoundingmodeAttr();
  return WalkResult::advance();
}

} // namespace

LogicalResult convertOps(ModuleOp module, RewritePatternSet patterns,
                         function_ref<bool(Operation *)> isChosen) {
  SmallVector<Operation *> chosen;
  module.walk([&](Operation *op) {
    if (isChosen(op))
      chosen.push_back(op);
  });
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return !isChosen(op); });
  return applyPartialConversion(chosen, target, std::move(patterns));
}

LogicalResult makeArithmeticPlain(ModuleOp module, bool convertsBFloat16) {
  if (module.walk(checkRounding).wasInterrupted())
    return failure();
  module.walk([](Operation *op) {
    if (isa<math::IsInfOp, math::IsNormalOp>(op))
      expandClassification(op);
    else if (isa<math::IPowIOp>(op) &&
             getElementTypeOrSelf(op->getResult(0)).isIndex())
      castIndices(cast<math::IPowIOp>(op));
  });
  module.walk(expandWideFloorDivision);
  module.walk(convertWideThroughF32);
  module.walk(computeInF32);
  module.walk(expandTinyFloats);
  module.walk(expandNumericExtremum);

  RewritePatternSet patterns(module.getContext());
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateExpandBFloat16Patterns(patterns);
  return convertOps(module, std::move(patterns), [&](Operation *op) {
    if (convertsBFloat16 || !isa<arith::ExtFOp, arith::TruncFOp>(op))
      return isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
          op);
    Type from = getElementTypeOrSelf(op->getOperand(0));
    Type to = getElementTypeOrSelf(op->getResult(0));
    return (from.isBF16() && to.isF32()) || (from.isF32() && to.isBF16());
  });
}

} // namespace tercet
