#ifndef TERCET_COMPILER_IR_SIZES_H
#define TERCET_COMPILER_IR_SIZES_H

#include "compiler/ir/Index.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tercet {

/// One size of `tensor`, in terms of the values that it was made from. Only
/// tensors that come from outside, or out of control flow, are asked with
/// `tensor.dim`, so knowing a size never keeps a computation alive.
Index getSize(Builder &b, mlir::Value tensor, int64_t dimension);
llvm::SmallVector<Index> getSizes(Builder &b, mlir::Value tensor);

/// The sizes that the tensor's type leaves dynamic.
Values getDynamicSizes(Builder &b, mlir::Value tensor);

mlir::Value createEmpty(Builder &b, mlir::RankedTensorType type,
                        llvm::ArrayRef<Index> sizes);

/// The trip count of each loop of `op`, static where any operand says so.
llvm::SmallVector<Index> getLoopSizes(
    mlir::linalg::LinalgOp op,
    llvm::function_ref<Index(mlir::Value tensor, int64_t dimension)> sizeOf);

} // namespace tercet

#endif // TERCET_COMPILER_IR_SIZES_H
