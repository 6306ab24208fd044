// Scalar arithmetic written as formulas.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_SCALAR_H
#define TERCET_COMPILER_FRONTEND_BUILDER_SCALAR_H

#include "mlir/IR/ImplicitLocOpBuilder.h"

#include <variant>

namespace tercet::frontend {

/// A scalar SSA value with its ONNX type, from which each operator picks the
/// float, signed or unsigned op. Every operation is defined for every input.
class Scalar {
public:
  /// The other operand: a scalar of the same type, or a number.
  class Operand;

  Scalar(mlir::ImplicitLocOpBuilder &ir, mlir::Value value, mlir::Type type)
      : ir(&ir), value(value), type(type) {}

  static Scalar constant(mlir::ImplicitLocOpBuilder &ir, mlir::Type type,
                         double number);
  /// The least or greatest value of `type`; for a float, an infinity.
  static Scalar extreme(mlir::ImplicitLocOpBuilder &ir, mlir::Type type,
                        bool greatest);

  mlir::Value getValue() const { return value; }
  mlir::Type getType() const { return type; }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(type); }
  bool isUnsigned() const {
    return type.isUnsignedInteger() || type.isInteger(1);
  }

  Scalar like(double number) const { return constant(*ir, type, number); }
  /// Converts as ONNX's Cast does, except where Rounding.h says otherwise. A
  /// float outside an integer type saturates.
  Scalar to(mlir::Type target) const;
  /// Converts floats of fewer than 32 bits to f32.
  Scalar widen() const;
  /// Reads the same bits as `target`.
  Scalar bitcast(mlir::Type target) const;

  /// Applies an op whose result has the type of its operands.
  template <typename OpT, typename... Others>
  Scalar apply(const Others &...others) const {
    return {*ir, ir->createOrFold<OpT>(value, others.value...), type};
  }

  Scalar operator-() const;
  Scalar operator~() const;
  Scalar operator+(const Operand &other) const;
  Scalar operator-(const Operand &other) const;
  Scalar operator*(const Operand &other) const;
  /// Integers truncate, and give 0 for a divisor of 0.
  Scalar operator/(const Operand &other) const;
  /// Has the sign of the dividend. Integers give 0 for a divisor of 0.
  Scalar operator%(const Operand &other) const;
  Scalar operator&(const Operand &other) const;
  Scalar operator|(const Operand &other) const;
  Scalar operator^(const Operand &other) const;
  /// Comparisons with NaN are false.
  Scalar operator<(const Operand &other) const;
  Scalar operator<=(const Operand &other) const;
  Scalar operator>(const Operand &other) const;
  Scalar operator>=(const Operand &other) const;
  Scalar equals(const Operand &other) const;
  Scalar isNaN() const;

  /// NaN propagates.
  Scalar min(const Operand &other) const;
  Scalar max(const Operand &other) const;
  Scalar abs() const;
  /// Chooses by this boolean.
  Scalar select(const Scalar &ifTrue, const Operand &ifFalse) const;

private:
  template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
  Scalar dispatch(const Operand &other) const;
  Scalar compareLess(const Scalar &other, bool orEqual) const;
  Scalar truncateToInteger(mlir::Type target) const;

  mlir::ImplicitLocOpBuilder *ir;
  mlir::Value value;
  mlir::Type type;
};

class Scalar::Operand {
public:
  Operand(const Scalar &scalar) : content(scalar) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : content(static_cast<double>(number)) {}

  Scalar resolve(const Scalar &model) const {
    const auto *number = std::get_if<double>(&content);
    return number ? model.like(*number) : std::get<Scalar>(content);
  }

private:
  std::variant<Scalar, double> content;
};

/// The type that sums of `type` are accumulated in.
mlir::Type getWideType(mlir::Type type);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_SCALAR_H
