#ifndef TERCET_COMPILER_FRONTEND_MLIR_MLIRIMPORT_H
#define TERCET_COMPILER_FRONTEND_MLIR_MLIRIMPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tercet {

/// Reads MLIR text or bytecode and lowers it towards the ops of Legality.h. An
/// op that has no lowering is left in place.
mlir::OwningOpRef<mlir::ModuleOp> importMlir(llvm::StringRef path,
                                             mlir::MLIRContext &context);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_MLIRIMPORT_H
