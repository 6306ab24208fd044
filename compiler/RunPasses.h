#ifndef TERCET_COMPILER_RUNPASSES_H
#define TERCET_COMPILER_RUNPASSES_H

#include "compiler/Options.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

namespace tercet {

/// Runs `passes`, and verifies their result. Verifying after every pass would
/// take a quarter of the time, so that is done only in tests and for dumps.
inline mlir::LogicalResult runAndVerify(mlir::PassManager &passes,
                                        mlir::ModuleOp module,
                                        const CompileOptions &options) {
  bool isDebugging = options.verifiesEachPass || !options.dumpDirectory.empty();
  passes.enableVerifier(isDebugging);
  return mlir::success(succeeded(passes.run(module)) &&
                       (isDebugging || succeeded(mlir::verify(module))));
}

} // namespace tercet

#endif // TERCET_COMPILER_RUNPASSES_H
