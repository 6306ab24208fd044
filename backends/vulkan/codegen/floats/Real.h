#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_REAL_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_REAL_H

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/FloatFields.h"

namespace tercet::vulkan {

/// A scalar float. Its operators are the device's own, which may take or give
/// zero in place of a subnormal number; otherwise `+`, `-` and `*` round
/// correctly. Its questions go by the bits, and are exact.
class Real {
public:
  /// The right-hand side of an operator.
  struct Operand {
    Operand(long double constant) : constant(constant) {}
    Operand(const Real &real) : value(real.value) {}

    mlir::Value value;
    long double constant = 0;
  };

  Real(Builder &builder, mlir::Value value) : b(&builder), value(value) {}

  operator mlir::Value() const { return value; }
  Builder &getBuilder() const { return *b; }
  mlir::Type getType() const { return value.getType(); }
  bool isDouble() const { return getType().isF64(); }
  FloatFields getFields() const { return FloatFields(getType()); }

  /// Of the same type.
  Real like(Operand other) const;
  Real fromBits(Bits bits) const { return {*b, bits.as(getType())}; }
  /// From a signed integer, rounded as the device likes.
  Real fromInteger(Bits integer) const;
  /// Rounds towards zero.
  Bits toInteger(unsigned width) const;

  Real operator+(Operand other) const;
  Real operator-(Operand other) const;
  Real operator*(Operand other) const;
  /// Errs by 2.5 ulp, if the divisor and its reciprocal are normal.
  Real operator/(Operand other) const;
  /// Fused or not.
  Real multiplyAdd(Operand factor, Operand addend) const;
  /// Coefficients come highest first.
  Real evaluate(llvm::ArrayRef<long double> polynomial) const;
  /// Errs by 2 ulp, for a positive normal number.
  Real getReciprocalRoot() const;

  /// False for NaN.
  mlir::Value operator<(Operand other) const;
  mlir::Value operator>(Operand other) const { return like(other) < *this; }
  /// `condition ? *this : otherwise`.
  Real onlyIf(mlir::Value condition, Operand otherwise) const;
  /// `condition ? replacement : *this`.
  Real unless(mlir::Value condition, Operand replacement) const {
    return like(replacement).onlyIf(condition, *this);
  }
  /// These keep a NaN.
  Real atMost(Operand limit) const { return unless(*this > limit, limit); }
  Real atLeast(Operand limit) const { return unless(*this < limit, limit); }

  Bits getBits() const { return {*b, value}; }
  /// The bits but the sign, and the sign's bit in its place.
  Bits getSize() const { return getBits() & (getFields().getSign() - 1); }
  Bits getSign() const { return getBits() & getFields().getSign(); }
  Real abs() const { return fromBits(getSize()); }
  Real operator-() const { return fromBits(getBits() ^ getFields().getSign()); }
  Real withSignOf(Real other) const {
    return fromBits(getSize() | other.getSign());
  }

  /// Also for -0 and some NaNs.
  mlir::Value isNegative() const { return getBits().isBelowSigned(0); }
  mlir::Value isZero() const { return getSize().equals(0); }
  mlir::Value isFinite() const {
    return getSize().isBelow(getFields().getInfinity());
  }
  mlir::Value isInfinite() const {
    return getSize().equals(getFields().getInfinity());
  }
  mlir::Value isNaN() const {
    return negate(*b, getSize().isBelow(getFields().getInfinity() + 1));
  }

private:
  template <typename Op>
  Real apply(Operand other) const;

  Builder *b;
  mlir::Value value;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_REAL_H
