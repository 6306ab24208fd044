#include "backends/cpu/codegen/Requantizing.h"

#include "compiler/codegen/Bits.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace tercet::cpu {

/// A float that the byte cannot hold gives an unspecified value either way.
template <typename ToFloat, typename ToInteger>
static void skip(ToFloat op) {
  auto narrowing = op.getIn().template getDefiningOp<ToInteger>();
  if (!narrowing || !isa<VectorType>(op.getType()) ||
      !getElementTypeOrSelf(op.getIn()).isInteger(8))
    return;
  Builder b(op.getLoc(), op);
  Value words = b.create<arith::FPToSIOp>(
      withElement(op.getType(), b.getI32Type()), narrowing.getIn());
  IRRewriter(b).replaceOpWithNewOp<arith::SIToFPOp>(op, op.getType(), words);
}

void skipNarrowing(ModuleOp module) {
  module.walk(skip<arith::SIToFPOp, arith::FPToSIOp>);
  module.walk(skip<arith::UIToFPOp, arith::FPToUIOp>);
}

} // namespace tercet::cpu
