// Attention's masks are matrices that are made from vectors: from positions,
// and from lengths or flags for each key. Stored, they take memory that grows
// with the square of the sequence.

#ifndef TERCET_COMPILER_GRAPH_GENERATED_H
#define TERCET_COMPILER_GRAPH_GENERATED_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tercet {

/// Whether `op` makes its result from indices and from tensors of lower rank,
/// by a few cheap steps, with a comparison or an index among them. Those steps
/// may be spread over the ops that give its inputs. Such a tensor is better
/// computed again by each op that reads it.
bool isGenerated(mlir::linalg::GenericOp op);

/// Computes the element that an elementwise op extracts from such a tensor, as
/// a slice or a broadcast of dynamic sizes does.
mlir::LogicalResult computeExtracted(mlir::tensor::ExtractOp op,
                                     mlir::PatternRewriter &rewriter);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_GENERATED_H
