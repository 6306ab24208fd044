#ifndef TERCET_COMPILER_GRAPH_INPUTS_H
#define TERCET_COMPILER_GRAPH_INPUTS_H

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

namespace tercet {

/// Drops inputs that are repeated or unused. Upstream's set of patterns for
/// this also takes an input for the running result, if a reduction starts from
/// it.
inline mlir::LogicalResult pruneInputs(mlir::linalg::GenericOp op,
                                       mlir::PatternRewriter &rewriter) {
  mlir::FailureOr<mlir::linalg::GenericOp> pruned =
      mlir::linalg::deduplicateOperandsAndRemoveDeadResults(
          rewriter, op,
          /*removeOutputs=*/false);
  return mlir::success(mlir::succeeded(pruned) && *pruned != op);
}

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_INPUTS_H
