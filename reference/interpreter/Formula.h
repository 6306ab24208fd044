#ifndef TERCET_REFERENCE_INTERPRETER_FORMULA_H
#define TERCET_REFERENCE_INTERPRETER_FORMULA_H

#include "reference/interpreter/Array.h"

#include "mlir/IR/AffineExpr.h"

namespace tercet::reference {

/// An affine expression, decoded. Its variables are the dimensions and then the
/// symbols.
class Formula {
public:
  Formula(mlir::AffineExpr expr, unsigned dimensionCount);

  /// Wraps, and says so in `overflows` if a product did.
  int64_t evaluate(Shape variables, bool &overflows) const;
  int64_t evaluate(Shape variables) const {
    bool overflows = false;
    return evaluate(variables, overflows);
  }
  /// Whether every factor is a constant, and every divisor a positive one.
  bool isAffine() const;
  /// Whether an affine one has no quotient or remainder.
  bool isLinear() const;

private:
  mlir::AffineExprKind kind;
  /// A constant, or the position of a variable.
  int64_t number = 0;
  std::vector<Formula> operands;
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_FORMULA_H
