#include "compiler/codegen/Passes.h"
#include "compiler/ir/Greedy.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_SIMPLIFY
#include "compiler/codegen/Passes.h.inc"

namespace {

template <typename... Ops>
void addPatternsOf(RewritePatternSet &patterns) {
  (Ops::getCanonicalizationPatterns(patterns, patterns.getContext()), ...);
}

struct Simplify : impl::SimplifyBase<Simplify> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet patterns(context);
    addPatternsOf<RequireOp, affine::AffineApplyOp, scf::IfOp, tensor::CastOp,
                  tensor::CollapseShapeOp, tensor::EmptyOp,
                  tensor::ExpandShapeOp>(patterns);
    // These spread static sizes from one operand to the others, and on.
    context->getLoadedDialect<linalg::LinalgDialect>()
        ->getCanonicalizationPatterns(patterns);
    context->getLoadedDialect<tensor::TensorDialect>()
        ->getCanonicalizationPatterns(patterns);
    for (RegisteredOperationName op : context->getRegisteredOperationsByDialect(
             vector::VectorDialect::getDialectNamespace()))
      op.getCanonicalizationPatterns(patterns, context);
    chosen = std::move(patterns);
    return success();
  }

  void runOnOperation() override {
    // Stopping short of a fixed point does no harm.
    (void)applyPatternsGreedily(getOperation(), chosen,
                                getGreedyConfig().setUseTopDownTraversal());
  }

  FrozenRewritePatternSet chosen;
};

} // namespace
} // namespace tercet
