#ifndef TERCET_COMPILER_PIPELINE_H
#define TERCET_COMPILER_PIPELINE_H

#include "compiler/ObjectCache.h"
#include "compiler/Stages.h"

namespace tercet {

/// What compiles a program.
struct Toolchain {
  llvm::ArrayRef<const Backend *> targets;
  /// The back end that runs initialisers.
  const Backend *host;
  ObjectCache &cache;
};

/// Takes an imported program as far as its schedule, and fills in what
/// `contents` say of its signature and its sites.
mlir::LogicalResult runStages(mlir::ModuleOp module,
                              const CompileOptions &options,
                              const StageHooks &hooks,
                              artifact::Contents &contents);

/// Turns an imported program into the contents of an artifact. Their blobs
/// refer to the weights in the module's context. `dispatches` gets a copy of
/// the program as it is once its kernels have been formed.
mlir::FailureOr<artifact::Contents>
runPipeline(mlir::ModuleOp module, const CompileOptions &options,
            const Toolchain &toolchain,
            mlir::OwningOpRef<mlir::ModuleOp> *dispatches = nullptr);

} // namespace tercet

#endif // TERCET_COMPILER_PIPELINE_H
