#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/WideIntEmulationConverter.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_SPLITWIDEINTEGERS
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

/// For a shift by 0, upstream shifts a half by its whole width.
void guardShift(Operation *op) {
  if (!isa<arith::ShLIOp, arith::ShRUIOp>(op) ||
      !op->getResult(0).getType().isInteger(128))
    return;
  Builder b(op->getLoc(), op);
  Value isNone = Bits(b, op->getOperand(1)).resize(32).equals(0);
  if (!matchPattern(isNone, m_Zero()))
    IRRewriter(b).replaceOp(
        op, Value(Bits(b, op->getOperand(0))
                      .onlyIf(isNone, Value(b.clone(*op)->getResult(0)))));
}

struct SplitWideIntegers : impl::SplitWideIntegersBase<SplitWideIntegers> {
  void runOnOperation() override {
    getOperation().walk(guardShift);
    arith::WideIntEmulationConverter converter(64);
    auto isWide = [](Type type) { return type.isInteger(128); };
    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([&](Operation *op) {
      return llvm::none_of(op->getOperandTypes(), isWide) &&
             llvm::none_of(op->getResultTypes(), isWide);
    });
    RewritePatternSet patterns(&getContext());
    arith::populateArithWideIntEmulationPatterns(converter, patterns);
    scf::populateSCFStructuralTypeConversions(converter, patterns);
    if (failed(applyPartialConversion(getOperation(), target,
                                      std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet::vulkan
