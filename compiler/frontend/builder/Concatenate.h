#ifndef TERCET_COMPILER_FRONTEND_BUILDER_CONCATENATE_H
#define TERCET_COMPILER_FRONTEND_BUILDER_CONCATENATE_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// Requires that the parts agree but along `axis`, which the first one has.
mlir::FailureOr<Tensor> concatenate(Builder &builder, Tensors parts,
                                    unsigned axis);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_CONCATENATE_H
