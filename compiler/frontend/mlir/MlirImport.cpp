#include "compiler/frontend/mlir/MlirImport.h"

#include "compiler/frontend/mlir/Annotations.h"
#include "compiler/frontend/mlir/Boundary.h"
#include "compiler/frontend/mlir/Entry.h"
#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/frontend/mlir/Parse.h"
#include "compiler/frontend/stablehlo/Jaxlib.h"
#include "compiler/frontend/stablehlo/StableHloImport.h"
#include "compiler/ir/Folding.h"
#include "compiler/ir/Ops.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace tercet {

/// affine.apply, min and max stay, since later analyses understand them.
static LogicalResult lowerAffineRegions(func::FuncOp entry) {
  ConversionTarget target(*entry.getContext());
  target.addIllegalOp<affine::AffineForOp, affine::AffineIfOp>();
  target.addDynamicallyLegalOp<affine::AffineYieldOp>([](Operation *op) {
    return isa<affine::AffineParallelOp>(op->getParentOp());
  });
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  RewritePatternSet patterns(entry.getContext());
  populateAffineToStdConversionPatterns(patterns);
  return applyPartialConversion(entry, target, std::move(patterns));
}

static LogicalResult lowerRemainingOps(func::FuncOp entry) {
  RewritePatternSet patterns(entry.getContext());
  affine::populateAffineExpandIndexOpsAsAffinePatterns(patterns);
  populateControlFlowPatterns(patterns);
  populateIndexPatterns(patterns);
  populateRelayoutPatterns(patterns);
  populateScalingPatterns(patterns);
  populateScatterPatterns(patterns);
  populateTensorPatterns(patterns);
  RequireOp::getCanonicalizationPatterns(patterns, entry.getContext());
  if (failed(applyPatternsGreedily(entry, std::move(patterns))))
    return emitError(entry.getLoc(), "lowering the function did not converge");
  return success();
}

static constexpr StringLiteral kHiddenAttr = "tercet.hidden";

/// Upstream folds a read of a tensor whose elements are all equal, and its
/// indices would then go unchecked. Only a static tensor folds.
static bool mayLoseCheck(Operation *op) {
  if (!isa<tensor::ExtractOp, tensor::GatherOp, tosa::GatherOp>(op))
    return false;
  auto table = cast<ShapedType>(op->getOperand(0).getType());
  auto read = dyn_cast<tensor::ExtractOp>(op);
  auto isInRange = [](Value index, int64_t size) {
    int64_t known = getConstantIntValue(index).value_or(-1);
    return 0 <= known && known < size;
  };
  return table.hasStaticShape() &&
         !(read &&
           llvm::all_of_zip(read.getIndices(), table.getShape(), isInRange));
}

/// Lowering folds as it goes. A cast with two operands is one that never folds.
static void hideOperandsFromFolders(func::FuncOp entry) {
  auto hide = [](OpOperand &operand) {
    OpBuilder builder(operand.getOwner());
    Value value = operand.get();
    auto cast = builder.create<UnrealizedConversionCastOp>(
        operand.getOwner()->getLoc(), value.getType(),
        ValueRange{value, value});
    cast->setAttr(kHiddenAttr, builder.getUnitAttr());
    operand.set(cast.getResult(0));
  };
  entry.walk([&](Operation *op) {
    if (mayFoldWrongly(op))
      llvm::for_each(op->getOpOperands(), hide);
    else if (mayLoseCheck(op))
      hide(op->getOpOperand(0));
  });
}

static void revealOperands(func::FuncOp entry) {
  entry.walk([](UnrealizedConversionCastOp op) {
    if (op->hasAttr(kHiddenAttr))
      IRRewriter(op).replaceOp(op, op.getInputs().front());
  });
}

OwningOpRef<ModuleOp> importMlir(StringRef path, MLIRContext &context) {
  // Ops that are not supported must still parse, to be reported all together.
  context.loadDialect<bufferization::BufferizationDialect,
                      cf::ControlFlowDialect, index::IndexDialect,
                      tosa::TosaDialect, vector::VectorDialect>();
  auto restore = llvm::make_scope_exit(
      [&context, allowed = context.allowsUnregisteredDialects()] {
        context.allowUnregisteredDialects(allowed);
      });
  context.allowUnregisteredDialects();
  loadStableHlo(context);

  OwningOpRef<ModuleOp> module = parseWithJaxlib(
      path, context, [&](StringRef file) { return parseMlir(file, context); });
  if (!module)
    return nullptr;
  if (isStableHlo(*module))
    return importStableHlo(*module, isolateEntry);
  // Upstream folds away a pad that keeps its static shape, even if it shifts.
  module->walk([](tensor::PadOp op) { op.setNofold(true); });
  FailureOr<func::FuncOp> entry = isolateEntry(*module);
  if (failed(entry) || failed(readAnnotations(*entry)))
    return nullptr;
  checkReshapes(*entry);
  hideOperandsFromFolders(*entry);
  if (failed(normalizeBoundary(*entry)) || failed(lowerTosa(*entry)) ||
      failed(lowerAffineRegions(*entry)))
    return nullptr;
  eraseSignedness(*entry);
  if (failed(lowerRemainingOps(*entry)))
    return nullptr;
  revealOperands(*entry);
  return module;
}

} // namespace tercet
