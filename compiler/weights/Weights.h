#ifndef TERCET_COMPILER_WEIGHTS_WEIGHTS_H
#define TERCET_COMPILER_WEIGHTS_WEIGHTS_H

#include "compiler/weights/Packing.h"
#include "runtime/artifact/Contents.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Gives each `tercet.weight` a slot, and each executable a blob for each slot.
/// A weight is stored once for each layout that it is wanted in. `packings` are
/// by executable, and then by kernel.
void assignWeights(mlir::ModuleOp module,
                   llvm::ArrayRef<std::vector<Packings>> packings,
                   artifact::Contents &contents);

} // namespace tercet

#endif // TERCET_COMPILER_WEIGHTS_WEIGHTS_H
