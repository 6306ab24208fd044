#include "compiler/graph/Inputs.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Greedy.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_NORMALIZEGENERICS
#include "compiler/graph/Passes.h.inc"

namespace {

/// A loop is parallel exactly when it indexes every result, whatever the op
/// claims.
LogicalResult deriveIteratorTypes(GenericOp op, PatternRewriter &rewriter) {
  SmallVector<Attribute> iterators;
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
    bool parallel = llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
      return op.getMatchingIndexingMap(&init).isFunctionOfDim(loop);
    });
    iterators.push_back(linalg::IteratorTypeAttr::get(
        op.getContext(), parallel ? utils::IteratorType::parallel
                                  : utils::IteratorType::reduction));
  }
  ArrayAttr derived = rewriter.getArrayAttr(iterators);
  if (derived == op.getIteratorTypes())
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.setIteratorTypesAttr(derived); });
  return success();
}

LogicalResult orderLoops(GenericOp op, PatternRewriter &rewriter) {
  if (!isRegular(op))
    return failure();
  SmallVector<unsigned> order;
  for (AffineExpr expr :
       op.getMatchingIndexingMap(op.getDpsInitOperand(0)).getResults())
    order.push_back(cast<AffineDimExpr>(expr).getPosition());
  op.getReductionDims(order);
  if (llvm::is_sorted(order))
    return failure();
  ShardGrid::renumber(op, inversePermutation(AffineMap::getPermutationMap(
                                                 order, op.getContext()))
                              .getResults());
  return linalg::interchangeGenericOp(rewriter, op, order);
}

/// Uses scalars, and the value of a filled tensor, directly in the body.
LogicalResult captureScalars(GenericOp op, PatternRewriter &rewriter) {
  bool changed = false;
  for (OpOperand *input : op.getDpsInputOperands()) {
    BlockArgument argument = op.getMatchingBlockArgument(input);
    Value scalar = op.isScalar(input) ? input->get() : Value();
    if (!scalar && !matchContraction(op))
      scalar = getFillValue(input->get());
    if (scalar && !argument.use_empty()) {
      rewriter.replaceAllUsesWith(argument, scalar);
      changed = true;
    }
  }
  return success(changed);
}

/// An elementwise op that does not read its initial values needs none.
LogicalResult dropUnreadInits(GenericOp op, PatternRewriter &rewriter) {
  if (!isElementwise(op))
    return failure();
  bool changed = false;
  Builder b(op.getLoc(), rewriter);
  for (OpOperand &init : op.getDpsInitsMutable()) {
    if (op.payloadUsesValueFromOperand(&init) ||
        init.get().getDefiningOp<tensor::EmptyOp>())
      continue;
    Value empty = createEmpty(b, cast<RankedTensorType>(init.get().getType()),
                              getSizes(b, init.get()));
    rewriter.modifyOpInPlace(op, [&] { init.set(empty); });
    changed = true;
  }
  return success(changed);
}

/// An elementwise op that does read them takes them as inputs.
LogicalResult readInitsAsInputs(GenericOp op, PatternRewriter &rewriter) {
  if (!isElementwise(op))
    return failure();
  for (OpOperand &init : op.getDpsInitsMutable()) {
    BlockArgument argument = op.getMatchingBlockArgument(&init);
    if (argument.use_empty())
      continue;
    Value tensor = init.get();
    int64_t position = op.getNumDpsInputs();
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.insert(maps.begin() + position, op.getMatchingIndexingMap(&init));
    rewriter.modifyOpInPlace(op, [&] {
      op.getInputsMutable().append(tensor);
      op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
      argument.replaceAllUsesWith(op.getBody()->insertArgument(
          position, argument.getType(), argument.getLoc()));
    });
    return success();
  }
  return failure();
}

LogicalResult dropIdentity(GenericOp op, PatternRewriter &rewriter) {
  if (!isCopy(op) || ShardGrid::get(op) ||
      !llvm::all_equal(op.getIndexingMapsArray()) ||
      op.getInputs()[0].getType() != op.getResult(0).getType())
    return failure();
  rewriter.replaceOp(op, op.getInputs());
  return success();
}

/// An op that only checks its inputs gets a result, as every kernel has one.
LogicalResult addResult(GenericOp op, PatternRewriter &rewriter) {
  if (op.getNumResults() != 0)
    return failure();
  Builder b(op.getLoc(), rewriter);
  Value empty = b.create<tensor::EmptyOp>(ArrayRef<int64_t>(), b.getI1Type());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.push_back(AffineMap::get(op.getNumLoops(), 0, op.getContext()));
  auto checker = b.create<GenericOp>(empty.getType(), op.getInputs(), empty,
                                     maps, op.getIteratorTypesArray());
  rewriter.inlineRegionBefore(op.getRegion(), checker.getRegion(),
                              checker.getRegion().end());
  Block *body = checker.getBody();
  body->getTerminator()->setOperands(
      body->addArgument(b.getI1Type(), b.getLoc()));
  rewriter.eraseOp(op);
  return success();
}

struct NormalizeGenerics : impl::NormalizeGenericsBase<NormalizeGenerics> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(addResult, /*benefit=*/4);
    patterns.add(deriveIteratorTypes, /*benefit=*/3);
    patterns.add(readInitsAsInputs, /*benefit=*/2);
    patterns.add(dropUnreadInits);
    patterns.add(captureScalars);
    patterns.add(orderLoops);
    patterns.add(dropIdentity);
    patterns.add(pruneInputs);
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns),
                                     getGreedyConfig())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet
