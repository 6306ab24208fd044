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

struct ExpandUnfoldable : impl::ExpandUnfoldableBase<ExpandUnfoldable> {
  void runOnOperation() override {
    for (auto *step : {computeInF32, expandTinyFloats, expandNumericExtremum})
      getOperation().walk([&](Operation *op) {
        if (mayFoldWrongly(op) && !isLeftToCodeGeneration(op))
          step(op);
      });
  }
};

} // namespace
} // namespace tercet
