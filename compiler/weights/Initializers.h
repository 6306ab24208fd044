#ifndef TERCET_COMPILER_WEIGHTS_INITIALIZERS_H
#define TERCET_COMPILER_WEIGHTS_INITIALIZERS_H

#include "runtime/artifact/Contents.h"
#include "runtime/device/Device.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Compiles a program for the machine that this runs on. `name` is for dumps.
using CompileForHost = llvm::function_ref<mlir::FailureOr<artifact::Contents>(
    mlir::ModuleOp, llvm::StringRef name)>;

/// Replaces the calls that `tercet-outline-initializers` has made with lazy
/// parameters (ir/Parameters.h). Each initialiser is compiled once, as a
/// program of its own, and `driver` runs it whenever a parameter's bytes are
/// needed.
mlir::LogicalResult bindInitializers(mlir::ModuleOp module,
                                     const Driver &driver,
                                     CompileForHost compile);

} // namespace tercet

#endif // TERCET_COMPILER_WEIGHTS_INITIALIZERS_H
