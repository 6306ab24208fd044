// Builds a language model's program from its checkpoint. docs/llm.md says what
// the program takes and gives.
//
//   files     Checkpoint.h        settings, and tensors by name
//   features  Families.cpp        what the settings of one family mean
//   weights   Weight.h            elements, and how they decode
//   program   Layers.cpp          inside generation/Generation.h

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_CHECKPOINTIMPORT_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_CHECKPOINTIMPORT_H

#include "compiler/frontend/GenaiExport.h"
#include "compiler/frontend/ImportOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tercet {

/// `path` is a Hugging Face folder or a GGUF file.
mlir::OwningOpRef<mlir::ModuleOp>
importCheckpoint(llvm::StringRef path, mlir::MLIRContext &context,
                 const ImportOptions &options);

mlir::FailureOr<GenaiExport> readGenaiConfig(llvm::StringRef folder,
                                             mlir::MLIRContext &context);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_CHECKPOINTIMPORT_H
