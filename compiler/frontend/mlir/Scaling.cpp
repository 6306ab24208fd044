// arith.scaling_extf and scaling_truncf on scalars. Upstream's expansion
// computes in the result type, in which a scale such as 2^20 overflows f16
// although the product fits.

#include "compiler/frontend/mlir/Lowerings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace tercet {
namespace {

Value convert(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return b.create<arith::ExtFOp>(type, value);
  return b.create<arith::TruncFOp>(type, value);
}

/// Of a scale that is wider than E8M0, only the exponent counts.
Value getExponent(ImplicitLocOpBuilder &b, Value scale) {
  if (isa<Float8E8M0FNUType>(scale.getType()))
    return scale;
  constexpr int kMantissaBits = 23;
  Value bits = b.create<arith::BitcastOp>(b.getI32Type(),
                                          convert(b, scale, b.getF32Type()));
  bits = b.create<arith::ShRUIOp>(
      bits, b.create<arith::ConstantOp>(b.getI32IntegerAttr(kMantissaBits)));
  return b.create<arith::BitcastOp>(
      b.getType<Float8E8M0FNUType>(),
      b.create<arith::TruncIOp>(b.getI8Type(), bits));
}

template <typename Op, typename Scale>
LogicalResult expand(Op op, PatternRewriter &rewriter) {
  auto scaleType = dyn_cast<FloatType>(op.getScale().getType());
  if (!scaleType ||
      (scaleType.getWidth() < 16 && !isa<Float8E8M0FNUType>(scaleType)))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type wide = op.getType().isF64() || op.getIn().getType().isF64()
                  ? b.getF64Type()
                  : b.getF32Type();
  Value element = convert(b, op.getIn(), wide);
  Value scale = convert(b, getExponent(b, op.getScale()), wide);
  Value result = convert(b, b.create<Scale>(element, scale), op.getType());
  if constexpr (std::is_same_v<Op, arith::ScalingTruncFOp>)
    if (auto rounding = result.getDefiningOp<arith::TruncFOp>())
      rounding.setRoundingmodeAttr(op.getRoundingmodeAttr());
  rewriter.replaceOp(op, result);
  return success();
}

} // namespace

void populateScalingPatterns(RewritePatternSet &patterns) {
  patterns.add(expand<arith::ScalingExtFOp, arith::MulFOp>)
      .add(expand<arith::ScalingTruncFOp, arith::DivFOp>);
}

} // namespace tercet
