#ifndef TERCET_COMPILER_FRONTEND_MLIR_PARSE_H
#define TERCET_COMPILER_FRONTEND_MLIR_PARSE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tercet {

/// Reads MLIR text or bytecode. The module that it gives is verified, and nests
/// within the limits, so it is safe to recurse over.
mlir::OwningOpRef<mlir::ModuleOp> parseMlir(llvm::StringRef path,
                                            mlir::MLIRContext &context);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_PARSE_H
