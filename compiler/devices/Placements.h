#ifndef TERCET_COMPILER_DEVICES_PLACEMENTS_H
#define TERCET_COMPILER_DEVICES_PLACEMENTS_H

#include "runtime/artifact/Contents.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Records what each logical device holds, runs and sends. Weights must have
/// their slots.
void describePlacements(mlir::ModuleOp module, artifact::Contents &contents);

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_PLACEMENTS_H
