#ifndef TERCET_REFERENCE_INTERPRETER_SCALAR_OPERATIONS_H
#define TERCET_REFERENCE_INTERPRETER_SCALAR_OPERATIONS_H

#include "reference/interpreter/scalar/Scalar.h"

#include <map>
#include <string_view>

namespace tercet::reference {

/// One op of `arith` or `math`, with its operands.
struct Operands {
  /// Of the first operand, and of the result.
  ScalarType type, resultType;
  /// Those that the op lacks repeat the first.
  const Scalar &a, &b, &c;
};

/// Gives the result and its bounds. The caller deals with operands that are
/// failed or unspecified.
using ScalarFunction = Scalar (*)(const Operands &);

/// By the op's name. A comparison's predicate follows it after a space, as does
/// the number of a result after the first.
using ScalarFunctions = std::map<std::string_view, ScalarFunction>;

void addCasts(ScalarFunctions &table);
void addComparisons(ScalarFunctions &table);
void addFloatArithmetic(ScalarFunctions &table);
void addIntegerArithmetic(ScalarFunctions &table);
void addMathFunctions(ScalarFunctions &table);

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_SCALAR_OPERATIONS_H
