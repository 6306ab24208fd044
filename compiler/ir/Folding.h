// Upstream folds floats with APFloat, which goes wrong for the types that lack
// a zero or a NaN: E8M0's NaN extends to infinity, its least value adds as 0,
// and infinity truncates to 1 in f4. Its maxnum and minnum keep a signalling
// NaN, and its atan2 of two zeros is NaN.

#ifndef TERCET_COMPILER_IR_FOLDING_H
#define TERCET_COMPILER_IR_FOLDING_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace tercet {

/// Whether `op` must be kept from its folder.
inline bool mayFoldWrongly(mlir::Operation *op) {
  using namespace mlir;
  auto has = [](TypeRange types, auto isWanted) {
    return llvm::any_of(
        types, [&](Type type) { return isWanted(getElementTypeOrSelf(type)); });
  };
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) ||
      isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op))
    return false;
  // A reduction is not folded, and is vectorised only if it shows its op.
  auto loops = op->getParentOfType<linalg::LinalgOp>();
  if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op) &&
      (!loops || loops.getNumReductionLoops() == 0))
    return true;
  return isa<arith::ScalingExtFOp, arith::ScalingTruncFOp, math::Atan2Op>(op) ||
         has(op->getOperandTypes(), llvm::IsaPred<Float8E8M0FNUType>) ||
         has(op->getResultTypes(),
             llvm::IsaPred<Float4E2M1FNType, Float6E2M3FNType, Float6E3M2FNType,
                           Float8E8M0FNUType>);
}

} // namespace tercet

#endif // TERCET_COMPILER_IR_FOLDING_H
