// Rewrites from the ops that users write to those of Legality.h. Upstream's are
// used where it has them; each pattern here covers what it does not.

#ifndef TERCET_COMPILER_FRONTEND_MLIR_LOWERINGS_H
#define TERCET_COMPILER_FRONTEND_MLIR_LOWERINGS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"

namespace tercet {

/// Puts a check before each reshape that could change the number of elements.
/// Lowering folds away reshapes that undo each other, and the checks stay.
void checkReshapes(mlir::func::FuncOp entry);

/// Leaves in place any TOSA op that cannot be lowered.
mlir::LogicalResult lowerTosa(mlir::func::FuncOp entry);

void populateControlFlowPatterns(mlir::RewritePatternSet &patterns);
void populateIndexPatterns(mlir::RewritePatternSet &patterns);
void populateRelayoutPatterns(mlir::RewritePatternSet &patterns);
void populateScalingPatterns(mlir::RewritePatternSet &patterns);
void populateScatterPatterns(mlir::RewritePatternSet &patterns);
void populateTensorPatterns(mlir::RewritePatternSet &patterns);
void populateTosaExtremumPatterns(mlir::RewritePatternSet &patterns);
void populateTosaResamplingPatterns(mlir::RewritePatternSet &patterns);
void populateTosaWindowPatterns(mlir::RewritePatternSet &patterns);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_LOWERINGS_H
