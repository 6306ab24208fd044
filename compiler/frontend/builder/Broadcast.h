// NumPy's broadcasting, with sizes that may be known only at run time.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_BROADCAST_H
#define TERCET_COMPILER_FRONTEND_BUILDER_BROADCAST_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// The shape that two shapes broadcast to. Sizes of which neither can be
/// stretched to the other are required to be equal, and are unified.
mlir::FailureOr<Exprs> broadcastShapes(Builder &builder,
                                       llvm::ArrayRef<Expr> lhs,
                                       llvm::ArrayRef<Expr> rhs);

/// Requires that `tensor` broadcasts to `shape` without changing `shape`.
mlir::LogicalResult requireBroadcastsTo(Builder &builder, const Tensor &tensor,
                                        llvm::ArrayRef<Expr> shape,
                                        llvm::StringRef what);

/// Reads `tensor` with the given loop for each dimension, where each size is
/// its loop's extent or 1. If which of the two it is depends on the inputs,
/// the tensor is first stretched by a gather.
Access accessBroadcast(Builder &builder, const Tensor &tensor,
                       llvm::ArrayRef<Expr> extents,
                       llvm::ArrayRef<unsigned> loops);
/// Likewise, with the last loops.
Access accessBroadcast(Builder &builder, const Tensor &tensor,
                       llvm::ArrayRef<Expr> extents);

/// The same operation as a `Formula`, on host elements. May decline.
using HostFormula =
    llvm::function_ref<std::optional<Expr>(llvm::ArrayRef<Expr>)>;

/// Applies an elementwise operation to broadcast inputs: on the host if
/// `hostFormula` can, at compile time if all are scalar constants, and
/// otherwise in a kernel.
mlir::FailureOr<Tensor> map(Builder &builder, llvm::ArrayRef<Tensor> inputs,
                            mlir::Type type, Formula formula,
                            HostFormula hostFormula = nullptr);

/// Narrows the result of host arithmetic to `type`. Constants wrap, as they do
/// in a kernel; a value that depends on a size must fit.
mlir::FailureOr<Expr> fitToType(Builder &builder, const Expr &value,
                                mlir::Type type);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_BROADCAST_H
