#ifndef TERCET_COMPILER_PIPELINE_H
#define TERCET_COMPILER_PIPELINE_H

#include "compiler/Backend.h"
#include "runtime/artifact/Contents.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Turns an imported program into the contents of an artifact. Their blobs
/// refer to the weights in the module's context.
mlir::FailureOr<artifact::Contents>
runPipeline(mlir::ModuleOp module, const CompileOptions &options,
            llvm::ArrayRef<const Backend *> targets);

} // namespace tercet

#endif // TERCET_COMPILER_PIPELINE_H
