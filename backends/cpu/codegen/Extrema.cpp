#include "backends/cpu/codegen/Extrema.h"

#include "compiler/codegen/PlainSoftmax.h"

#include "compiler/codegen/Bits.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace tercet::cpu {

static void shorten(Operation *op, bool isMaximum) {
  Value x = op->getOperand(0), y = op->getOperand(1);
  auto element = cast<FloatType>(getElementTypeOrSelf(x));
  // LLVM does well with a constant.
  if (!(element.isF32() || element.isF64()) || matchPattern(x, m_Constant()) ||
      matchPattern(y, m_Constant()))
    return;
  using enum arith::CmpFPredicate;
  Builder b(op->getLoc(), op);
  // One instruction. The two orders differ only for NaN, and for zeros of both
  // signs.
  auto choose = [&](Value first, Value second) {
    Value wins = b.create<arith::CmpFOp>(isMaximum ? OGT : OLT, first, second);
    return Bits(b, b.create<arith::SelectOp>(wins, first, second));
  };
  Bits ordered = choose(x, y);
  if (!op->hasAttr(kAnyZeroAttr)) {
    Value other = choose(y, x);
    ordered = isMaximum ? ordered & other : ordered | other;
  }
  // All ones are a NaN, and take an `or` where another would take a blend.
  Value isNaN = b.create<arith::CmpFOp>(UNO, x, y);
  IRRewriter(b).replaceOp(op, ordered.getConstant(UINT64_MAX)
                                  .onlyIf(isNaN, Value(ordered))
                                  .as(element));
}

void shortenExtrema(ModuleOp module) {
  module.walk([](Operation *op) {
    if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
      shorten(op, isa<arith::MaximumFOp>(op));
  });
}

} // namespace tercet::cpu
