#ifndef TERCET_COMPILER_CODEGEN_NUMERICEXTREMUM_H
#define TERCET_COMPILER_CODEGEN_NUMERICEXTREMUM_H

#include "mlir/IR/Operation.h"

namespace tercet {

/// Spells `arith.maxnumf` or `minnumf` as a selection, and leaves any other op
/// alone. They ignore every NaN, but LLVM and libm do not ignore a signalling
/// one.
void expandNumericExtremum(mlir::Operation *op);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NUMERICEXTREMUM_H
