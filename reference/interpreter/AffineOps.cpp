#include "reference/interpreter/Formula.h"
#include "reference/interpreter/Interpreter.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"

using namespace mlir;

namespace tercet::reference {

Step decodeAffineOp(Interpreter &in, Operation *op) {
  if (!isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
    return {};
  AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
  std::vector<Formula> formulas;
  for (AffineExpr expr : map.getResults())
    formulas.emplace_back(expr, map.getNumDims());
  return [&in, op, formulas, operands = in.getScalars(op->getOperands()),
          &result = in.getScalar(op->getResult(0)),
          isMax = isa<affine::AffineMaxOp>(op), isChecked = !isPerElement(op)] {
    SmallVector<int64_t> variables;
    for (const Scalar *operand : operands)
      variables.push_back(static_cast<int64_t>(operand->integer));
    bool overflows = false;
    int64_t best = isMax ? INT64_MIN : INT64_MAX;
    for (const Formula &formula : formulas) {
      int64_t value = formula.evaluate(variables, overflows);
      best = isMax ? std::max(best, value) : std::min(best, value);
    }
    result = overflows && isChecked
                 ? in.failIfNeeded(op, "a size overflows 64 bits")
                 : Scalar::ofInteger(best);
    for (const Scalar *operand : operands) {
      if (result.isExact() && !operand->isExact())
        result = result.loosen();
      result.dependOn(operand->state);
    }
  };
}

} // namespace tercet::reference
