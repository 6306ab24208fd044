// Integer arithmetic on a scalar or a vector, written as it reads.

#ifndef TERCET_COMPILER_CODEGEN_BITS_H
#define TERCET_COMPILER_CODEGEN_BITS_H

#include "compiler/ir/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace tercet {

/// `element`, or as many of it as `type` has lanes.
inline mlir::Type withElement(mlir::Type type, mlir::Type element) {
  auto vector = dyn_cast<mlir::VectorType>(type);
  return vector ? vector.clone(element) : element;
}

/// An unsigned integer in each lane. The right-hand side of an operator is a
/// value of the same type, or a constant.
class Bits {
public:
  /// Takes a float for its encoding.
  Bits(Builder &builder, mlir::Value value) : b(&builder), value(value) {
    if (isa<mlir::FloatType>(mlir::getElementTypeOrSelf(value)))
      this->value = as(builder.getIntegerType(getWidth()));
  }

  operator mlir::Value() const { return value; }
  unsigned getWidth() const {
    return mlir::getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  }

  /// The same bits, as another element type.
  mlir::Value as(mlir::Type element) const {
    return b->createOrFold<mlir::arith::BitcastOp>(
        withElement(value.getType(), element), value);
  }
  Bits resize(unsigned width, bool isSigned = false) const {
    mlir::Type type = withElement(value.getType(), b->getIntegerType(width));
    if (width == getWidth())
      return *this;
    if (width < getWidth())
      return {*b, b->createOrFold<mlir::arith::TruncIOp>(type, value)};
    return {*b, isSigned ? b->createOrFold<mlir::arith::ExtSIOp>(type, value)
                         : b->createOrFold<mlir::arith::ExtUIOp>(type, value)};
  }

  Bits operator+(auto other) const { return apply<mlir::arith::AddIOp>(other); }
  Bits operator-(auto other) const { return apply<mlir::arith::SubIOp>(other); }
  Bits operator*(auto other) const { return apply<mlir::arith::MulIOp>(other); }
  Bits operator&(auto other) const { return apply<mlir::arith::AndIOp>(other); }
  Bits operator|(auto other) const { return apply<mlir::arith::OrIOp>(other); }
  Bits operator^(auto other) const { return apply<mlir::arith::XOrIOp>(other); }
  Bits operator<<(auto other) const {
    return apply<mlir::arith::ShLIOp>(other);
  }
  Bits operator>>(auto other) const {
    return apply<mlir::arith::ShRUIOp>(other);
  }
  Bits shiftRightSigned(auto other) const {
    return apply<mlir::arith::ShRSIOp>(other);
  }
  Bits min(auto other) const { return apply<mlir::arith::MinUIOp>(other); }
  Bits max(auto other) const { return apply<mlir::arith::MaxUIOp>(other); }
  Bits minSigned(auto other) const {
    return apply<mlir::arith::MinSIOp>(other);
  }
  Bits maxSigned(auto other) const {
    return apply<mlir::arith::MaxSIOp>(other);
  }
  Bits operator-() const { return getConstant(0) - value; }
  /// Of the same type.
  Bits getConstant(uint64_t constant) const { return {*b, like(constant)}; }

  /// Comparisons give an `i1` in each lane.
  mlir::Value equals(auto other) const {
    return b->createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::eq,
                                                value, like(other));
  }
  mlir::Value isBelow(auto other) const {
    return b->createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::ult,
                                                value, like(other));
  }
  mlir::Value differs(auto other) const { return negate(*b, equals(other)); }
  mlir::Value isBelowSigned(auto other) const {
    return b->createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::slt,
                                                value, like(other));
  }

  /// `condition ? *this : otherwise`.
  Bits onlyIf(mlir::Value condition, auto otherwise) const {
    return {*b, b->createOrFold<mlir::arith::SelectOp>(condition, value,
                                                       like(otherwise))};
  }

private:
  static mlir::Value like(mlir::Value other) { return other; }
  mlir::Value like(uint64_t constant) const {
    return mlir::createScalarOrSplatConstant(
        *b, b->getLoc(), value.getType(),
        llvm::APInt(64, constant).zextOrTrunc(getWidth()));
  }
  template <typename Op>
  Bits apply(auto other) const {
    return {*b, b->createOrFold<Op>(value, like(other))};
  }

  Builder *b;
  mlir::Value value;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_BITS_H
