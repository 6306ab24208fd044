#ifndef TERCET_COMPILER_STAGES_H
#define TERCET_COMPILER_STAGES_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/LogicalResult.h"

#include <cstdint>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace tercet {

/// The last two forms in which a program is still on tensors.
enum class TensorForm : uint8_t {
  /// Generics, fused and placed on their devices.
  Graph,
  /// Kernels, and the dispatches that call them.
  Dispatches,
};

/// What the stages before code generation leave to their caller.
struct StageHooks {
  /// Replaces each call of an initialiser with its result, and erases the
  /// initialisers.
  llvm::function_ref<llvm::LogicalResult(mlir::ModuleOp)> runInitializers;
  /// Must not change the module.
  llvm::function_ref<void(TensorForm, mlir::ModuleOp)> observe;
};

} // namespace tercet

#endif // TERCET_COMPILER_STAGES_H
