#ifndef TERCET_COMPILER_FRONTEND_BUILDER_SORT_H
#define TERCET_COMPILER_FRONTEND_BUILDER_SORT_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// -1, 0 or 1, as an i32. NaN equals itself, and comes after all else.
Scalar compare(const Scalar &x, const Scalar &y);

/// Compares likewise the things that two tensors of indices stand for.
using Comparison = llvm::function_ref<Tensor(const Tensor &, const Tensor &)>;

/// The i64 indices along the last dimension of `shape`, in a stable order.
Tensor sortIndices(Builder &builder, llvm::ArrayRef<Expr> shape,
                   Comparison comparison);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_SORT_H
