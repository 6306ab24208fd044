#ifndef TERCET_COMPILER_GRAPH_RECIPE_H
#define TERCET_COMPILER_GRAPH_RECIPE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tercet {

/// How an element of a tensor is come by: read from memory, or computed from
/// the elements of other tensors.
struct Recipe {
  /// The recipe for `tensor` that reads the least memory.
  static Recipe find(mlir::Value tensor);

  bool isRead() const { return !op; }
  /// Builds the arithmetic; `read` gives what that reads.
  mlir::Value build(mlir::OpBuilder &b,
                    llvm::function_ref<mlir::Value(const Recipe &)> read) const;

  mlir::Value tensor;
  /// In terms of the wanted element's own indices.
  llvm::SmallVector<mlir::AffineExpr> indices;
  /// Each wanted element has an element of its own here, as a scale has not.
  bool isUnshared = true;
  /// Perhaps only a part of the tensor is reached.
  bool isPartial = false;
  mlir::linalg::GenericOp op;
  std::vector<Recipe> inputs;
  /// What is read for each element, leaving out what many of them share.
  int64_t bits = 0;
  /// All of that is constant.
  bool isWeight = false;
};

/// The read of an elementwise op that gives a slice of a tensor, or null. Turns
/// indices of the slice into those of the tensor.
mlir::tensor::ExtractOp
traceSlice(mlir::linalg::GenericOp op,
           llvm::SmallVector<mlir::AffineExpr> &indices);

/// The constant that `tensor` is, or is a reshape of, or null.
mlir::ElementsAttr findWeight(mlir::Value tensor);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_RECIPE_H
