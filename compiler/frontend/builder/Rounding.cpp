#include "compiler/frontend/builder/Rounding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {

/// Rounds the bits of an f64, in which no power of two of E8M0 is subnormal.
static Scalar toPowerOfTwo(const Scalar &x, Type type, Rounding rounding) {
  constexpr double kLeast = 0x1p-127, kGreatest = 0x1p127;
  constexpr int kMantissaBits = 52, kBiasDifference = 1023 - 127, kNaN = 255;
  Builder types(type.getContext());
  Scalar size = x.to(types.getF64Type()).abs();
  if (rounding.saturate)
    size = size.max(kLeast).min(kGreatest);
  Scalar bits = size.bitcast(types.getI64Type());
  if (rounding.mode != Rounding::Mode::Down)
    bits = bits + (rounding.mode == Rounding::Mode::Up ? 0x1p52 - 1 : 0x1p51);
  Scalar exponent =
      bits.apply<arith::ShRUIOp>(bits.like(kMantissaBits)) - kBiasDifference;
  return ((size >= kLeast) & (size <= kGreatest))
      .select(exponent, kNaN)
      .to(types.getI8Type())
      .bitcast(type);
}

Scalar Rounding::convert(const Scalar &x, Type type) const {
  Builder types(type.getContext());
  if (x.getType() == type)
    return x;
  if (x.isFloat() && (type.isInteger(4) || type.isInteger(2)))
    return x.widen().apply<math::RoundEvenOp>().to(types.getI32Type()).to(type);
  auto target = dyn_cast<FloatType>(type);
  if (!target || target.getWidth() > 8)
    return x.to(type);
  if (isa<Float8E8M0FNUType>(type))
    return toPowerOfTwo(x, type, *this);

  // An integer that f32 would round is past every one of these types.
  Scalar wide = x.isFloat() ? x.widen() : x.to(types.getF32Type());
  if (target.getWidth() == 4)
    return wide.isNaN().select(wide.like(-0.0), wide).to(type);
  double greatest =
      APFloat::getLargest(target.getFloatSemantics()).convertToDouble();
  return (saturate ? wide.max(-greatest).min(greatest) : wide).to(type);
}

} // namespace tercet::frontend
