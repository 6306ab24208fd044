#ifndef TERCET_COMPILER_FRONTEND_BUILDER_CLEANUP_H
#define TERCET_COMPILER_FRONTEND_BUILDER_CLEANUP_H

#include "mlir/IR/BuiltinOps.h"

namespace tercet::frontend {

/// Lowerings build what may be needed, and leave the rest to this.
void eraseRedundantOps(mlir::ModuleOp module);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_CLEANUP_H
