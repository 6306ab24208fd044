#include "compiler/codegen/NumericExtremum.h"
#include "compiler/codegen/TinyFloats.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Folding.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_EXPANDUNFOLDABLE
#include "compiler/graph/Passes.h.inc"

namespace {

/// These fold rightly after all, need their operand's own format, or are
/// refused later.
bool isLeftToCodeGeneration(Operation *op) {
  if (auto extension = dyn_cast<arith::ExtFOp>(op))
    return extension.getFastmath() == arith::FastMathFlags::nnan;
  auto truncation = dyn_cast<arith::TruncFOp>(op);
  return isa<math::IsNormalOp>(op) ||
         (truncation && truncation.getRoundingmode().value_or(
                            arith::RoundingMode::to_nearest_even) !=
                            arith::RoundingMode::to_nearest_even);
}

/// Beside a zero, any second operand of the same sign gives the same angle.
void avoidTwoZeros(math::Atan2Op op) {
  Builder b(op.getLoc(), op);
  Value x = op.getRhs();
  auto isZero = [&](Value value) -> Value {
    return b.create<arith::CmpFOp>(
        arith::CmpFPredicate::OEQ, value,
        b.create<arith::ConstantOp>(b.getZeroAttr(x.getType())));
  };
  Value one = b.create<math::CopySignOp>(
      b.create<arith::ConstantOp>(b.getOneAttr(x.getType())), x);
  op.getRhsMutable().assign(b.create<arith::SelectOp>(
      b.create<arith::AndIOp>(isZero(op.getLhs()), isZero(x)), one, x));
}

struct ExpandUnfoldable : impl::ExpandUnfoldableBase<ExpandUnfoldable> {
  void runOnOperation() override {
    for (auto *step : {computeInF32, expandTinyFloats, expandNumericExtremum})
      getOperation().walk([&](Operation *op) {
        if (mayFoldWrongly(op) && !isLeftToCodeGeneration(op))
          step(op);
      });
    getOperation().walk(avoidTwoZeros);
  }
};

} // namespace
} // namespace tercet
