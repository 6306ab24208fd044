#include "compiler/codegen/NumericExtremum.h"

#include "compiler/ir/Index.h"

using namespace mlir;

namespace tercet {

void expandNumericExtremum(Operation *op) {
  if (!isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
    return;
  using enum arith::CmpFPredicate;
  Builder b(op->getLoc(), op);
  Value x = op->getOperand(0), y = op->getOperand(1);
  Value yUnlessBeaten = b.create<arith::SelectOp>(
      b.create<arith::CmpFOp>(isa<arith::MaxNumFOp>(op) ? OGT : OLT, x, y), x,
      y);
  IRRewriter(b).replaceOpWithNewOp<arith::SelectOp>(
      op, b.create<arith::CmpFOp>(UNO, y, y), x, yUnlessBeaten);
}

} // namespace tercet
