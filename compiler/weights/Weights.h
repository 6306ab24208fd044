#ifndef TERCET_COMPILER_WEIGHTS_WEIGHTS_H
#define TERCET_COMPILER_WEIGHTS_WEIGHTS_H

#include "compiler/weights/Packing.h"
#include "runtime/artifact/Contents.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Gives each `tercet.weight` a slot, and adds a blob for each layout that a
/// weight is wanted in. `packings` are by executable, and then by kernel. The
/// result is each executable's blob for each slot.
std::vector<std::vector<uint32_t>>
assignWeights(mlir::ModuleOp module,
              llvm::ArrayRef<std::vector<Packings>> packings,
              artifact::Contents &contents);

} // namespace tercet

#endif // TERCET_COMPILER_WEIGHTS_WEIGHTS_H
