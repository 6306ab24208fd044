// Which numbers a value can be, to tell which types hold it exactly. A value is
// a scalar, or stands for each element of a tensor.

#ifndef TERCET_COMPILER_IR_VALUESET_H
#define TERCET_COMPILER_IR_VALUESET_H

#include "compiler/ir/Index.h"

namespace tercet {

/// Multiples of 2^quantum from `least` to `most`, each of at most `precision`
/// significant bits.
struct ValueSet {
  static ValueSet ofType(mlir::Type type, bool isUnsigned = false);

  bool fits(mlir::Type type, bool isUnsigned = false) const;
  double getMagnitude() const { return std::max(-least, most); }

  double least = 0;
  double most = 0;
  int precision = 1;
  int quantum = 0;
  /// Otherwise it may also be infinite or NaN.
  bool isFinite = true;
};

/// A value, and how it is read if it is an integer.
struct Number {
  mlir::Value value;
  bool isUnsigned = false;
};

/// Builds the scalar `number` as `type`, which must hold it. An integer type
/// may instead take its low bits.
mlir::Value convertExactly(Builder &b, Number number, mlir::Type type);

class ValueSets {
public:
  ValueSet get(Number number);
  /// Says that a float is finite and no larger, before anything is asked.
  void assumeMagnitude(mlir::Value value, double magnitude);
  /// What a sum, a difference or a product gives before it rounds or wraps.
  /// Nothing for any other op.
  std::optional<ValueSet> getExactResult(mlir::Operation *op);

  /// The same number, before the conversions that leave it as it is.
  Number skipConversions(Number number);

private:
  ValueSet infer(mlir::Value value);

  llvm::DenseMap<mlir::Value, ValueSet> known;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_VALUESET_H
