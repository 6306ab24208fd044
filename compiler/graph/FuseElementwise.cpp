#include "compiler/graph/Generated.h"
#include "compiler/graph/Inputs.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Greedy.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_FUSEELEMENTWISE
#include "compiler/graph/Passes.h.inc"

namespace {

// Past these a kernel runs out of registers, and fusing takes quadratic time.
constexpr Threshold kMaxInputs{"fused inputs", 16, 2};
constexpr size_t kMaxBodyOps = 128;

/// Computing an element again costs about as much as loading it.
bool isCheap(GenericOp op) {
  return op.getNumDpsInputs() <= 1 &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &step) {
           return isa<tensor::ExtractOp>(step) ||
                  (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                       linalg::IndexOp>(step) &&
                   step.getResult(0).getType().isIndex());
         });
}

bool isWorthFusing(GenericOp producer, GenericOp consumer, OpOperand &operand,
                   bool fusesMasks) {
  AffineMap map = consumer.getMatchingIndexingMap(&operand);
  if (!map.isProjectedPermutation() ||
      producer.getNumDpsInputs() + consumer.getNumDpsInputs() >
          kMaxInputs.get(map.getContext()) ||
      producer.getBody()->getOperations().size() +
              consumer.getBody()->getOperations().size() >
          kMaxBodyOps)
    return false;
  if (matchContraction(consumer))
    return isCopy(producer);
  if (isCheap(producer) || (fusesMasks && isGenerated(producer)))
    return true;
  // Work is not repeated, nor moved into a loop: each element is used once, or
  // stays outside the innermost loop.
  return producer->hasOneUse() &&
         producer->getBlock() == consumer->getBlock() &&
         (map.isPermutation() ||
          !map.isFunctionOfDim(consumer.getNumLoops() - 1));
}

template <bool FusesMasks>
LogicalResult fuseProducer(GenericOp consumer, PatternRewriter &rewriter) {
  for (OpOperand *operand : consumer.getDpsInputOperands()) {
    auto producer = operand->get().getDefiningOp<GenericOp>();
    if (!producer || producer.getNumResults() != 1 ||
        !isElementwise(producer) ||
        !linalg::areElementwiseOpsFusable(operand) ||
        !isWorthFusing(producer, consumer, *operand, FusesMasks))
      continue;
    // Each reader of a mask gets a copy of its own to fuse.
    if (FusesMasks && !producer->hasOneUse() && producer.getNumLoops() >= 2 &&
        !matchContraction(consumer) && isGenerated(producer)) {
      rewriter.setInsertionPoint(consumer);
      producer = cast<GenericOp>(rewriter.clone(*producer));
      rewriter.modifyOpInPlace(consumer,
                               [&] { operand->set(producer.getResult(0)); });
      return success();
    }
    if (!linalg::getPreservedProducerResults(producer, consumer, operand)
             .empty())
      continue;
    FailureOr<linalg::ElementwiseOpFusionResult> fused =
        linalg::fuseElementwiseOps(rewriter, operand);
    if (failed(fused))
      continue;
    rewriter.replaceOp(consumer, fused->fusedOp);
    return success();
  }
  return failure();
}

struct FuseElementwise : impl::FuseElementwiseBase<FuseElementwise> {
  using Base::Base;

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(masks ? fuseProducer<true> : fuseProducer<false>,
                 /*benefit=*/0);
    if (masks)
      patterns.add(computeExtracted);
    patterns.add(pruneInputs);
    affine::AffineApplyOp::getCanonicalizationPatterns(patterns, &getContext());
    if (failed(
            applyPatternsGreedily(getOperation(), std::move(patterns),
                                  getGreedyConfig().setUseTopDownTraversal())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet
