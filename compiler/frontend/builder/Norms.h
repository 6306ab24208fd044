// Norms whose powers neither overflow nor vanish where the norm itself is fine.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_NORMS_H
#define TERCET_COMPILER_FRONTEND_BUILDER_NORMS_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// `base` to a constant power, exactly rounded for 1, 2 and 1/2.
Scalar raise(const Scalar &base, double exponent);

/// Reduces a tensor over some loops, in a float type of at least 32 bits.
/// `formula` gets the element, and then that of `earlier`, a result of the same
/// reduction, unless that is null.
using Fold = llvm::function_ref<Tensor(Combiner, Formula formula,
                                       const Tensor *earlier)>;

/// The `p`-norm of what `fold` reduces, in `type`, which is the fold's.
Tensor computeNorm(Builder &builder, double p, mlir::Type type, Fold fold);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_NORMS_H
