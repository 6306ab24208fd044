// Gaussian elimination and its kin, on square matrices of floats in the last
// two dimensions. Each takes one elementwise step for each column.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_ELIMINATION_H
#define TERCET_COMPILER_FRONTEND_BUILDER_ELIMINATION_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// With partial pivoting.
mlir::FailureOr<Tensor> computeDeterminant(Builder &builder, const Tensor &a);

/// Reads the lower triangle, and gives the lower factor.
mlir::FailureOr<Tensor> factorCholesky(Builder &builder, const Tensor &a);

/// The `x` of `a x = b`. It reads one triangle of `a`.
mlir::FailureOr<Tensor> solveTriangular(Builder &builder, const Tensor &a,
                                        const Tensor &b, bool isLower,
                                        bool hasUnitDiagonal);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_ELIMINATION_H
