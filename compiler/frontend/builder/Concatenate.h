#ifndef TERCET_COMPILER_FRONTEND_BUILDER_CONCATENATE_H
#define TERCET_COMPILER_FRONTEND_BUILDER_CONCATENATE_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// Requires that the parts agree but along `axis`, which the first one has.
mlir::FailureOr<Tensor> concatenate(Builder &builder, Tensors parts,
                                    unsigned axis);

/// The inverse. The call fails unless `lengths` fill the axis.
mlir::FailureOr<Tensors> split(Builder &builder, const Tensor &whole,
                               unsigned axis, llvm::ArrayRef<Expr> lengths);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_CONCATENATE_H
