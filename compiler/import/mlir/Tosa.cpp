#include "compiler/import/mlir/Lowerings.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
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
  if (failed(passes.run(entry)) ||
      failed(applyPatternsGreedily(entry, std::move(decompositions))))
    return failure();

  TypeConverter converter;
  tosa::populateTosaTypeConversion(converter);
  RewritePatternSet controlFlow(context);
  tosa::populateTosaToSCFConversionPatterns(&controlFlow);
  if (failed(applyPatternsGreedily(entry, std::move(controlFlow))))
    return failure();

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
