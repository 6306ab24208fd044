// The ops and types that import may hand to the rest of the compiler.

#ifndef TERCET_COMPILER_FRONTEND_LEGALITY_H
#define TERCET_COMPILER_FRONTEND_LEGALITY_H

#include "mlir/IR/BuiltinOps.h"

namespace tercet {

/// Whether the entry may take and return tensors of `type`.
bool isBoundaryElementType(mlir::Type type);

/// Says why no program may hold a value of `type`. Empty if one may.
std::string explainIllegalType(mlir::Type type);

/// Emits an error for every op of `module` that later stages do not accept.
mlir::LogicalResult checkLegality(mlir::ModuleOp module);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_LEGALITY_H
