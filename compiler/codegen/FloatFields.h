#ifndef TERCET_COMPILER_CODEGEN_FLOATFIELDS_H
#define TERCET_COMPILER_CODEGEN_FLOATFIELDS_H

#include "mlir/IR/BuiltinTypes.h"

namespace tercet {

/// A sign, an exponent and a fraction, in that order.
struct FloatFields {
  using APFloat = llvm::APFloat;

  explicit FloatFields(mlir::Type type)
      : semantics(cast<mlir::FloatType>(type).getFloatSemantics()),
        width(static_cast<int>(type.getIntOrFloatBitWidth())),
        fraction(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)) {}

  int getExponentBits() const { return width - 1 - fraction; }
  uint64_t getSign() const { return uint64_t{1} << (width - 1); }
  bool hasInfinity() const { return APFloat::semanticsHasInf(semantics); }
  bool hasNaN() const { return APFloat::semanticsHasNaN(semantics); }
  /// The encoding that would be -0 is the only NaN.
  bool hasOneZero() const { return hasNaN() && getNaN() == getSign(); }

  static uint64_t encode(const APFloat &value) {
    return value.bitcastToAPInt().getZExtValue();
  }
  uint64_t getNaN() const { return encode(APFloat::getQNaN(semantics)); }
  uint64_t getInfinity() const { return encode(APFloat::getInf(semantics)); }
  uint64_t getLargest() const { return encode(APFloat::getLargest(semantics)); }
  uint64_t getPowerOfTwo(int exponent) const {
    return static_cast<uint64_t>(exponent + bias) << fraction;
  }

  const llvm::fltSemantics &semantics;
  int width;
  int fraction;
  int bias;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_FLOATFIELDS_H
