#ifndef TERCET_COMPILER_GRAPH_VIEWS_H
#define TERCET_COMPILER_GRAPH_VIEWS_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tercet {

/// Whether the result of `op`, which may be null, shares its operand's buffer.
inline bool isView(mlir::Operation *op) {
  return llvm::isa_and_present<mlir::tensor::CastOp,
                               mlir::tensor::CollapseShapeOp,
                               mlir::tensor::ExpandShapeOp>(op);
}

inline mlir::Value skipViews(mlir::Value tensor) {
  while (isView(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_VIEWS_H
