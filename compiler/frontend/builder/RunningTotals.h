#ifndef TERCET_COMPILER_FRONTEND_BUILDER_RUNNINGTOTALS_H
#define TERCET_COMPILER_FRONTEND_BUILDER_RUNNINGTOTALS_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// A scan, in a logarithmic number of elementwise steps. One of `steps` is 1 or
/// -1, which gives the axis and the direction, and the others are 0.
Tensor computeRunningTotals(Builder &builder, const Tensor &x,
                            llvm::ArrayRef<Expr> steps, Combiner combiner,
                            bool isExclusive = false);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_RUNNINGTOTALS_H
