// Means whose sums may overflow, though a mean always fits its type.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_MEANS_H
#define TERCET_COMPILER_FRONTEND_BUILDER_MEANS_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// The mean of some floats, in their wide type.
Scalar average(llvm::ArrayRef<Scalar> elements);

/// Averages the floats of `input` over all loops but `kept`, as `reduce` would
/// sum them. `count` gives the number of terms at a position of the result.
Tensor average(Builder &builder, llvm::ArrayRef<Expr> extents,
               llvm::ArrayRef<unsigned> kept, const Access &input,
               Formula count);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_MEANS_H
