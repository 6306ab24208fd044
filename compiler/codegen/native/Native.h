// From MLIR to x86-64 code that the runtime can load.

#ifndef TERCET_COMPILER_CODEGEN_NATIVE_NATIVE_H
#define TERCET_COMPILER_CODEGEN_NATIVE_NATIVE_H

#include "compiler/Options.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

#include <string>

namespace tercet {

void registerNativeDialects(mlir::DialectRegistry &registry);

/// Lowers a module of func, scf, arith, math, memref, vector and checks to the
/// LLVM dialect.
void addLoweringToLLVM(mlir::OpPassManager &passes,
                       bool convertsBFloat16 = false, bool hasAvx512 = false);

/// Loads what `passes` would, so that several threads can run their like.
void loadDialects(mlir::MLIRContext &context,
                  const mlir::OpPassManager &passes);

/// Compiles a module of the LLVM dialect for baseline x86-64 plus `features`,
/// scheduled for the CPU `tuning`. It is dumped under the module's name. Code
/// that does little but call is not optimised if it is long. Safe to call from
/// several threads.
mlir::FailureOr<std::string> compileObject(mlir::ModuleOp module,
                                           llvm::ArrayRef<std::string> features,
                                           llvm::StringRef tuning,
                                           const CompileOptions &options,
                                           bool onlyCalls = false);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_NATIVE_H
