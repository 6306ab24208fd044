#ifndef TERCET_COMPILER_FRONTEND_MLIR_ENTRY_H
#define TERCET_COMPILER_FRONTEND_MLIR_ENTRY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Picks the entry (`main`, or the only public function), names it `main`,
/// inlines its calls and erases the rest of the module.
mlir::FailureOr<mlir::func::FuncOp> isolateEntry(mlir::ModuleOp module);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_ENTRY_H
