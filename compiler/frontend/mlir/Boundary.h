#ifndef TERCET_COMPILER_FRONTEND_MLIR_BOUNDARY_H
#define TERCET_COMPILER_FRONTEND_MLIR_BOUNDARY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet {

/// Gives the entry's arguments and results the attributes of Program.h, and
/// makes them tensors: scalars get rank 0, and index becomes i64.
mlir::LogicalResult normalizeBoundary(mlir::func::FuncOp entry);

/// Makes every signed and unsigned integer type signless. This must follow the
/// lowering of ops that take their meaning from signedness.
void eraseSignedness(mlir::func::FuncOp entry);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_BOUNDARY_H
