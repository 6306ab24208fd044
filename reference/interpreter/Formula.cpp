#include "reference/interpreter/Formula.h"

#include <algorithm>

using namespace mlir;

namespace tercet::reference {

Formula::Formula(AffineExpr expr, unsigned dimensionCount)
    : kind(expr.getKind()) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    number = constant.getValue();
  else if (auto dimension = dyn_cast<AffineDimExpr>(expr))
    number = dimension.getPosition();
  else if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    number = dimensionCount + symbol.getPosition();
  else
    operands = {{cast<AffineBinaryOpExpr>(expr).getLHS(), dimensionCount},
                {cast<AffineBinaryOpExpr>(expr).getRHS(), dimensionCount}};
}

int64_t Formula::evaluate(Shape variables, bool &overflows) const {
  if (operands.empty())
    return kind == AffineExprKind::Constant ? number : variables[number];
  int64_t a = operands[0].evaluate(variables, overflows);
  int64_t b = operands[1].evaluate(variables, overflows);
  if (kind == AffineExprKind::Add)
    return static_cast<int64_t>(Int{a} + b);
  if (kind == AffineExprKind::Mul) {
    overflows |= __builtin_mul_overflow(a, b, &a);
    return a;
  }
  // A divisor should be positive.
  if (b <= 0)
    return 0;
  if (kind == AffineExprKind::Mod)
    return a % b + (a % b < 0 ? b : 0);
  return kind == AffineExprKind::FloorDiv ? a / b - (a % b < 0)
                                          : a / b + (a % b > 0);
}

bool Formula::isAffine() const {
  if (operands.empty())
    return true;
  const Formula &right = operands[1];
  return std::ranges::all_of(operands, &Formula::isAffine) &&
         (kind == AffineExprKind::Add ||
          (right.kind == AffineExprKind::Constant &&
           (kind == AffineExprKind::Mul || right.number > 0)));
}

bool Formula::isLinear() const {
  return operands.empty() ||
         ((kind == AffineExprKind::Add || kind == AffineExprKind::Mul) &&
          std::ranges::all_of(operands, &Formula::isLinear));
}

} // namespace tercet::reference
