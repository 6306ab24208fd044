// Finds the branches that a model accepts, of the Ifs that can keep only one.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_BRANCHSEARCH_H
#define TERCET_COMPILER_FRONTEND_ONNX_BRANCHSEARCH_H

#include "compiler/frontend/builder/Branches.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tercet::frontend {

struct Imported {
  /// Null if the model is refused.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// How many outputs have another rank than the model declares.
  int unexpectedRanks = 0;
};

/// Calls `import` with one choice after another until all nodes accept it and
/// the outputs have their declared ranks, or no change helps. Gives the best
/// module, and emits only that attempt's diagnostics. A model without such an
/// If is imported once.
mlir::OwningOpRef<mlir::ModuleOp>
searchBranches(mlir::MLIRContext &context,
               llvm::function_ref<Imported(Branches &)> import);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_BRANCHSEARCH_H
