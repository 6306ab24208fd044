// Floats of 8 bits or fewer, for targets that have no instructions for them.

#ifndef TERCET_COMPILER_CODEGEN_TINYFLOATS_H
#define TERCET_COMPILER_CODEGEN_TINYFLOATS_H

#include "compiler/ir/Index.h"

namespace tercet {

/// Looks through vectors and tensors.
bool isTinyFloat(mlir::Type type);

/// For a tiny float whose fields fit those of f16: the power of two by which
/// its values exceed the f16 that has the same fields.
std::optional<int> getExponentOverHalf(mlir::Type type);

/// That f16 for `elements`, in place of the operand of the conversion `op`.
mlir::Value alignWithHalf(Builder &b, mlir::Operation *op,
                          mlir::Value elements);

/// Likewise, for any float of fewer than 32 bits.
bool isNarrowFloat(mlir::Type type);

/// Has arithmetic take and give f32 in place of narrow floats. Leaves any other
/// op alone.
void computeInF32(mlir::Operation *op);

/// Replaces a constant, or a conversion to or from a tiny float, with integer
/// arithmetic and bitcasts. Leaves any other op alone.
void expandTinyFloats(mlir::Operation *op);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_TINYFLOATS_H
