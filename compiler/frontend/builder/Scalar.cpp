#include "compiler/frontend/builder/Scalar.h"

#include "compiler/frontend/builder/Tensor.h"
#include "compiler/ir/Folding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace tercet::frontend {

static unsigned getWidth(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

template <typename OpT>
static Value convertFloat(ImplicitLocOpBuilder &ir, Type type, Value value) {
  auto op = ir.create<OpT>(type, value);
  SmallVector<Value, 1> folded;
  if (mayFoldWrongly(op) || failed(ir.tryFold(op, folded)) || folded.empty())
    return op;
  op.erase();
  return folded.front();
}

Type getWideType(Type type) {
  return isa<FloatType>(type) && getWidth(type) < 32
             ? Float32Type::get(type.getContext())
             : type;
}

Scalar Scalar::constant(ImplicitLocOpBuilder &ir, Type type, double number) {
  TypedAttr attr;
  if (isa<FloatType>(type)) {
    attr = ir.getFloatAttr(type, number);
  } else {
    APSInt integer(64, /*isUnsigned=*/false);
    bool exact = false;
    APFloat(number).convertToInteger(integer, APFloat::rmTowardZero, &exact);
    attr = ir.getIntegerAttr(getSignless(type), integer.trunc(getWidth(type)));
  }
  return {ir, ir.create<arith::ConstantOp>(attr), type};
}

Scalar Scalar::extreme(ImplicitLocOpBuilder &ir, Type type, bool greatest) {
  if (isa<FloatType>(type))
    return constant(ir, type, greatest ? HUGE_VAL : -HUGE_VAL);
  bool isUnsigned = type.isUnsignedInteger() || type.isInteger(1);
  APSInt bits = greatest ? APSInt::getMaxValue(getWidth(type), isUnsigned)
                         : APSInt::getMinValue(getWidth(type), isUnsigned);
  return {ir,
          ir.create<arith::ConstantOp>(
              ir.getIntegerAttr(getSignless(type), APInt(bits))),
          type};
}

Scalar Scalar::truncateToInteger(Type target) const {
  Scalar wide = widen();
  bool toUnsigned = target.isUnsignedInteger();
  double limit = std::ldexp(1.0, static_cast<int>(getWidth(target)) -
                                     (toUnsigned ? 0 : 1));
  Type stored = getSignless(target);
  auto convert = [&](const Scalar &x) {
    return Scalar(*ir,
                  toUnsigned
                      ? ir->createOrFold<arith::FPToUIOp>(stored, x.value)
                      : ir->createOrFold<arith::FPToSIOp>(stored, x.value),
                  target);
  };
  double least = toUnsigned ? 0 : -limit;
  // A float holds both ends of a small type, and is faster to clamp.
  if (getWidth(target) <= 16) {
    wide = (wide > least).select(wide, least);
    return convert((wide < limit - 1).select(wide, limit - 1));
  }
  Scalar bounded =
      (wide > least).select(convert(wide), extreme(*ir, target, false));
  return (wide >= limit).select(extreme(*ir, target, true), bounded);
}

Scalar Scalar::to(Type target) const {
  if (target == type)
    return *this;
  if (target.isInteger(1))
    return ~widen().equals(0);
  Type i64 = ir->getI64Type();
  if (type.isIndex())
    return Scalar(*ir, ir->createOrFold<arith::IndexCastOp>(i64, value), i64)
        .to(target);
  if (target.isIndex())
    return {*ir, ir->createOrFold<arith::IndexCastOp>(target, to(i64).value),
            target};
  Type stored = getSignless(target);
  if (isFloat() && !isa<FloatType>(target))
    return truncateToInteger(target);
  if (isFloat() && getWidth(type) == getWidth(target))
    return widen().to(target);

  Value result = value;
  bool grows = getWidth(target) > getWidth(type);
  if (isFloat())
    result = grows ? convertFloat<arith::ExtFOp>(*ir, stored, value)
                   : convertFloat<arith::TruncFOp>(*ir, stored, value);
  else if (isa<FloatType>(target))
    result = isUnsigned() ? ir->createOrFold<arith::UIToFPOp>(stored, value)
                          : ir->createOrFold<arith::SIToFPOp>(stored, value);
  else if (grows)
    result = isUnsigned() ? ir->createOrFold<arith::ExtUIOp>(stored, value)
                          : ir->createOrFold<arith::ExtSIOp>(stored, value);
  else if (getWidth(target) < getWidth(type))
    result = ir->createOrFold<arith::TruncIOp>(stored, value);
  return {*ir, result, target};
}

Scalar Scalar::widen() const {
  Type wide = getWideType(type);
  return wide == type
             ? *this
             : Scalar(*ir, convertFloat<arith::ExtFOp>(*ir, wide, value), wide);
}

Scalar Scalar::bitcast(Type target) const {
  return {*ir, ir->createOrFold<arith::BitcastOp>(getSignless(target), value),
          target};
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp>
Scalar Scalar::dispatch(const Operand &other) const {
  Scalar rhs = other.resolve(*this);
  if (isFloat())
    return apply<FloatOp>(rhs);
  return isUnsigned() ? apply<UnsignedOp>(rhs) : apply<SignedOp>(rhs);
}

Scalar Scalar::operator-() const {
  return isFloat() ? apply<arith::NegFOp>() : like(0) - *this;
}

Scalar Scalar::operator~() const { return *this ^ -1; }

Scalar Scalar::operator+(const Operand &other) const {
  return dispatch<arith::AddFOp, arith::AddIOp>(other);
}

Scalar Scalar::operator-(const Operand &other) const {
  return dispatch<arith::SubFOp, arith::SubIOp>(other);
}

Scalar Scalar::operator*(const Operand &other) const {
  return dispatch<arith::MulFOp, arith::MulIOp>(other);
}

/// Divisors that trap: zero, and -1 under the least integer.
static Scalar mayTrap(const Scalar &divisor) {
  Scalar zero = divisor.equals(0);
  return divisor.isUnsigned() ? zero : zero | divisor.equals(-1);
}

Scalar Scalar::operator/(const Operand &other) const {
  Scalar divisor = other.resolve(*this);
  if (isFloat())
    return apply<arith::DivFOp>(divisor);
  Scalar traps = mayTrap(divisor);
  Scalar quotient = dispatch<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(
      traps.select(like(1), divisor));
  return traps.select(*this * divisor, quotient);
}

Scalar Scalar::operator%(const Operand &other) const {
  Scalar divisor = other.resolve(*this);
  if (!isFloat())
    divisor = mayTrap(divisor).select(like(1), divisor);
  return dispatch<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(divisor);
}

Scalar Scalar::operator&(const Operand &other) const {
  return apply<arith::AndIOp>(other.resolve(*this));
}

Scalar Scalar::operator|(const Operand &other) const {
  return apply<arith::OrIOp>(other.resolve(*this));
}

Scalar Scalar::operator^(const Operand &other) const {
  return apply<arith::XOrIOp>(other.resolve(*this));
}

Scalar Scalar::compareLess(const Scalar &other, bool orEqual) const {
  using Float = arith::CmpFPredicate;
  using Int = arith::CmpIPredicate;
  if (isFloat())
    return {*ir,
            ir->createOrFold<arith::CmpFOp>(orEqual ? Float::OLE : Float::OLT,
                                            value, other.value),
            ir->getI1Type()};
  Int strict = isUnsigned() ? Int::ult : Int::slt;
  Int loose = isUnsigned() ? Int::ule : Int::sle;
  return {*ir,
          ir->createOrFold<arith::CmpIOp>(orEqual ? loose : strict, value,
                                          other.value),
          ir->getI1Type()};
}

Scalar Scalar::operator<(const Operand &other) const {
  return compareLess(other.resolve(*this), /*orEqual=*/false);
}

Scalar Scalar::operator<=(const Operand &other) const {
  return compareLess(other.resolve(*this), /*orEqual=*/true);
}

Scalar Scalar::operator>(const Operand &other) const {
  return Scalar(*ir, other.resolve(*this).value, type) < *this;
}

Scalar Scalar::operator>=(const Operand &other) const {
  return Scalar(*ir, other.resolve(*this).value, type) <= *this;
}

Scalar Scalar::equals(const Operand &other) const {
  Value rhs = other.resolve(*this).value;
  return {*ir,
          isFloat() ? ir->createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OEQ,
                                                      value, rhs)
                    : ir->createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                                      value, rhs),
          ir->getI1Type()};
}

Scalar Scalar::isNaN() const {
  Scalar wide = widen();
  return ~wide.equals(wide);
}

Scalar Scalar::min(const Operand &other) const {
  return dispatch<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(other);
}

Scalar Scalar::max(const Operand &other) const {
  return dispatch<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(other);
}

Scalar Scalar::abs() const {
  if (isFloat())
    return apply<math::AbsFOp>();
  return isUnsigned() ? *this : apply<math::AbsIOp>();
}

Scalar Scalar::select(const Scalar &ifTrue, const Operand &ifFalse) const {
  return {*ir,
          ir->createOrFold<arith::SelectOp>(value, ifTrue.value,
                                            ifFalse.resolve(ifTrue).value),
          ifTrue.type};
}

} // namespace tercet::frontend
