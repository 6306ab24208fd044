#ifndef TERCET_COMPILER_FRONTEND_ONNX_ONNXIMPORT_H
#define TERCET_COMPILER_FRONTEND_ONNX_ONNXIMPORT_H

#include "compiler/frontend/GenaiExport.h"
#include "compiler/frontend/ImportOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tercet {

/// Reads an ONNX model and lowers it to the ops of Legality.h.
mlir::OwningOpRef<mlir::ModuleOp> importOnnx(llvm::StringRef path,
                                             mlir::MLIRContext &context,
                                             const ImportOptions &options);

/// Gives the program that a checkpoint would, with a paged cache in the place
/// of the model's own.
mlir::OwningOpRef<mlir::ModuleOp> importGenai(const GenaiExport &decoder,
                                              mlir::MLIRContext &context,
                                              const ImportOptions &options);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_ONNX_ONNXIMPORT_H
