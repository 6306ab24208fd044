// Reads a model into the form that compiler/ir/Program.h describes.

#ifndef TERCET_COMPILER_FRONTEND_IMPORT_H
#define TERCET_COMPILER_FRONTEND_IMPORT_H

#include "compiler/frontend/ImportOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tercet {

/// Imports a `.onnx`, `.mlir` or `.mlirbc` file, or a checkpoint, as a module
/// that holds only the entry function, loading the dialects that it needs into
/// `context`. Emits error diagnostics and returns null if the model is refused.
mlir::OwningOpRef<mlir::ModuleOp>
importModel(llvm::StringRef path, mlir::MLIRContext &context,
            const ImportOptions &options = {});

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_IMPORT_H
