// Index arithmetic and counted loops, written as they read.

#ifndef TERCET_COMPILER_IR_INDEX_H
#define TERCET_COMPILER_IR_INDEX_H

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/OpDefinition.h"

#include <optional>

namespace tercet {

using Builder = mlir::ImplicitLocOpBuilder;

/// A value of type `index`. Operators build ops at the builder's insertion
/// point and fold what they can. A constant becomes an op only where it is
/// used, so it may be kept across blocks.
class Index {
public:
  /// The right-hand side of an operator.
  struct Operand {
    Operand(int64_t constant) : constant(constant) {}
    Operand(const Index &index)
        : value(index.value), constant(index.constant) {}
    Operand(mlir::Value value);

    mlir::Value value;
    int64_t constant = 0;
  };

  Index(Builder &builder, Operand operand)
      : builder(&builder), value(operand.value), constant(operand.constant) {}
  static Index get(Builder &builder, mlir::OpFoldResult size);

  operator mlir::Value() const;
  mlir::OpFoldResult getFoldResult() const;
  std::optional<int64_t> getConstant() const {
    return value ? std::nullopt : std::optional(constant);
  }
  bool is(int64_t expected) const { return getConstant() == expected; }
  /// True only if that is known when compiling.
  bool isMultipleOf(int64_t divisor) const {
    return divisor == 1 || (!value && constant % divisor == 0);
  }

  Index operator+(Operand other) const;
  Index operator-(Operand other) const;
  Index operator*(Operand other) const;
  Index min(Operand other) const;
  Index max(Operand other) const;

  /// These take a non-negative dividend and a positive divisor.
  Index operator/(Operand other) const;
  Index operator%(Operand other) const;
  Index ceilDiv(Operand other) const { return (*this + other - 1) / other; }
  Index roundUp(Operand other) const { return ceilDiv(other) * other; }

  /// Rounds towards minus infinity; the divisor is positive.
  Index floorDiv(Operand other) const;

  /// Comparisons give an `i1`.
  mlir::Value equals(Operand other) const;
  mlir::Value operator<(Operand other) const;
  mlir::Value operator<=(Operand other) const;
  /// Whether this is in [0, size), for a size that is not negative.
  mlir::Value isBelow(Operand size) const;

  /// `condition ? *this : otherwise`.
  Index onlyIf(mlir::Value condition, Operand otherwise) const;

private:
  Index with(Operand operand) const { return {*builder, operand}; }
  template <typename Op>
  Index apply(Operand other) const;

  Builder *builder;
  mlir::Value value;
  int64_t constant;
};

Index product(Builder &b, llvm::ArrayRef<Index> factors);

/// The row-major position `flat` as one index for each of `sizes`, none of
/// which is 0. The first index is not reduced.
llvm::SmallVector<Index> delinearize(Index flat, llvm::ArrayRef<Index> sizes);

mlir::Value flag(Builder &b, bool value);
mlir::Value negate(Builder &b, mlir::Value condition);
mlir::Value both(Builder &b, mlir::Value left, mlir::Value right);
mlir::Value either(Builder &b, mlir::Value left, mlir::Value right);

using Values = llvm::SmallVector<mlir::Value>;

/// Builds `for (i = begin; i < end; i += step)`, carrying values through it.
Values forRange(Builder &b, Index::Operand begin, Index::Operand end,
                Index::Operand step, mlir::ValueRange carried,
                llvm::function_ref<Values(Index, mlir::ValueRange)> body);
void forRange(Builder &b, Index::Operand begin, Index::Operand end,
              Index::Operand step, llvm::function_ref<void(Index)> body);

/// Builds a branch whose sides give values of `types`.
Values branch(Builder &b, mlir::Value condition, mlir::TypeRange types,
              llvm::function_ref<Values()> whenTrue,
              llvm::function_ref<Values()> whenFalse);
void when(Builder &b, mlir::Value condition, llvm::function_ref<void()> body);

} // namespace tercet

#endif // TERCET_COMPILER_IR_INDEX_H
