// Floats of 8 bits or fewer, for targets that have no instructions for them.

#ifndef TERCET_COMPILER_CODEGEN_TINYFLOATS_H
#define TERCET_COMPILER_CODEGEN_TINYFLOATS_H

#include "mlir/IR/Operation.h"

namespace tercet {

/// Looks through vectors and tensors.
bool isTinyFloat(mlir::Type type);

/// Replaces a constant, or a conversion to or from a tiny float, with integer
/// arithmetic and bitcasts. Leaves any other op alone.
void expandTinyFloats(mlir::Operation *op);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_TINYFLOATS_H
