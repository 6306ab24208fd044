#ifndef TERCET_COMPILER_GRAPH_EVALUATE_H
#define TERCET_COMPILER_GRAPH_EVALUATE_H

#include "mlir/IR/Block.h"

namespace tercet {

/// Runs `body` through its ops' folders, from the arguments in `known`. Gives
/// null if one does not fold.
mlir::Attribute evaluate(mlir::Block &body,
                         llvm::DenseMap<mlir::Value, mlir::Attribute> &known);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_EVALUATE_H
