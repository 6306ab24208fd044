#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_JAXLIB_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_JAXLIB_H

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Parses a file with `parse`. StableHLO's pretty form and bytecode, and CHLO's
/// ops, are first converted by jaxlib, in the Python that TERCET_PYTHON names.
mlir::OwningOpRef<mlir::ModuleOp> parseWithJaxlib(
    llvm::StringRef path, mlir::MLIRContext &context,
    llvm::function_ref<mlir::OwningOpRef<mlir::ModuleOp>(llvm::StringRef)>
        parse);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_JAXLIB_H
