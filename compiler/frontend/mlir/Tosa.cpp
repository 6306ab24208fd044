#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/frontend/mlir/TosaBuilder.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tercet {

/// Upstream's passes stop at the first op that they cannot lower. A partial
/// conversion with nothing illegal goes on, so that all are reported together.
static LogicalResult convert(func::FuncOp entry,
                             function_ref<void(RewritePatternSet *)> populate) {
  MLIRContext *context = entry.getContext();
  RewritePatternSet patterns(context);
  populate(&patterns);
  // What has no pattern is legal, since patterns make such ops. Of the rest,
  // nothing is said: each is tried, and may stay.
  llvm::DenseSet<OperationName> roots;
  for (const auto &pattern : patterns.getNativePatterns())
    if (std::optional<OperationName> root = pattern->getRootKind())
      roots.insert(*root);
  ConversionTarget target(*context);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (!roots.contains(name))
      target.addLegalOp(name);
  return applyPartialConversion(entry, target, std::move(patterns));
}

/// Upstream's lowerings of these ops take each size to be static in all of an
/// op's tensors or in none. So if one is dynamic, casts make them all dynamic.
/// Static sizes spread through those again once the op is lowered.
static void makeSizesAlike(Operation *op) {
  if (!isa<tosa::FFT2dOp, tosa::GatherOp, tosa::IdentityOp, tosa::RFFT2dOp,
           tosa::ReduceAllOp, tosa::ReduceAnyOp, tosa::ReduceProductOp,
           tosa::ReduceSumOp, tosa::ReverseOp, tosa::TransposeOp>(op) ||
      !TosaBuilder::suits(op))
    return;
  auto isStatic = [](Type type) {
    return cast<ShapedType>(type).hasStaticShape();
  };
  if (llvm::all_of(op->getOperandTypes(), isStatic) &&
      llvm::all_of(op->getResultTypes(), isStatic))
    return;
  auto loosen = [](Value value, std::optional<int64_t> unitAxis) {
    auto type = cast<RankedTensorType>(value.getType());
    SmallVector<int64_t> shape(type.getRank(), ShapedType::kDynamic);
    if (unitAxis)
      shape[*unitAxis] = 1;
    return type.clone(shape);
  };
  Builder b(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(b.create<tensor::CastOp>(loosen(operand.get(), std::nullopt),
                                         operand.get()));
  std::optional<int64_t> reduced;
  if (auto axis = op->getAttrOfType<IntegerAttr>("axis");
      axis && !isa<tosa::ReverseOp>(op))
    reduced = axis.getInt();
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    auto declared = b.create<tensor::CastOp>(result.getType(), result);
    result.replaceAllUsesExcept(declared, declared);
    result.setType(loosen(result, reduced));
  }
}

LogicalResult lowerTosa(func::FuncOp entry) {
  bool hasTosa = false;
  entry.walk([&](Operation *op) {
    hasTosa |= isa_and_present<tosa::TosaDialect>(op->getDialect());
  });
  if (!hasTosa)
    return success();

  MLIRContext *context = entry.getContext();
  auto passes = PassManager::on<func::FuncOp>(context);
  passes.addPass(tosa::createTosaInferShapesPass());
  RewritePatternSet decompositions(context);
  tosa::populateTosaDecomposeTransposeConv(context, decompositions);
  // Upstream's lowering of a scatter is a loop with a kernel for each row.
  populateScatterPatterns(decompositions);
  populateTosaExtremumPatterns(decompositions);
  populateTosaResamplingPatterns(decompositions);
  populateTosaWindowPatterns(decompositions);
  if (failed(passes.run(entry)) ||
      failed(applyPatternsGreedily(entry, std::move(decompositions))))
    return failure();

  TypeConverter converter;
  tosa::populateTosaTypeConversion(converter);
  RewritePatternSet controlFlow(context);
  tosa::populateTosaToSCFConversionPatterns(&controlFlow);
  if (failed(applyPatternsGreedily(entry, std::move(controlFlow))))
    return failure();

  entry.walk(makeSizesAlike);
  // Each step makes TOSA ops that a later one lowers.
  auto named = [&](RewritePatternSet *patterns) {
    tosa::populateTosaToLinalgNamedConversionPatterns(converter, patterns, {});
  };
  auto generic = [&](RewritePatternSet *patterns) {
    tosa::populateTosaToLinalgConversionPatterns(converter, patterns);
  };
  auto rest = [&](RewritePatternSet *patterns) {
    tosa::populateTosaToTensorConversionPatterns(converter, patterns);
    tosa::populateTosaToArithConversionPatterns(patterns);
    tosa::populateTosaRescaleToArithConversionPatterns(patterns);
  };
  return success(succeeded(convert(entry, named)) &&
                 succeeded(convert(entry, generic)) &&
                 succeeded(convert(entry, rest)));
}

} // namespace tercet
