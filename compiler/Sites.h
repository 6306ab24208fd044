#ifndef TERCET_COMPILER_SITES_H
#define TERCET_COMPILER_SITES_H

#include "runtime/artifact/Contents.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Numbers the module's dispatches, and records what a profile needs: the
/// kernels' names, each site's nodes, and the work in a launch of each kernel.
void describeSites(mlir::ModuleOp module, artifact::Contents &contents);

} // namespace tercet

#endif // TERCET_COMPILER_SITES_H
