#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_STABLEHLOIMPORT_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_STABLEHLOIMPORT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Lets StableHLO's generic form parse: as ops that MLIR knows nothing of, with
/// attributes that stay text.
void loadStableHlo(mlir::MLIRContext &context);

bool isStableHlo(mlir::ModuleOp module);

/// `isolate` inlines all calls into the entry function, and gives that.
mlir::OwningOpRef<mlir::ModuleOp> importStableHlo(
    mlir::ModuleOp source,
    llvm::function_ref<mlir::FailureOr<mlir::func::FuncOp>(mlir::ModuleOp)>
        isolate);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_STABLEHLOIMPORT_H
