// Linear quantisation: a real number is (element - zero point) * scale.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_QUANTIZED_H
#define TERCET_COMPILER_FRONTEND_BUILDER_QUANTIZED_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// Reads a tensor that has one entry for each `blockSize` along `axis`.
Access accessBlocks(const Tensor &tensor, unsigned axis, int64_t blockSize);

/// One op, in the form that the graph stage fuses into a contraction.
/// `parameters` are the scale, then the zero point if there is one.
Tensor dequantize(Builder &builder, const Tensor &elements,
                  llvm::ArrayRef<Access> parameters, mlir::Type type);

/// The element of `type` for a float that has been divided by its scale.
/// Integers always saturate. `zeroPoint` may be null.
Scalar quantize(const Scalar &scaled, const Scalar *zeroPoint, mlir::Type type,
                bool saturate = true);

/// Rounds each block of each row to int8 times a scale of its own. Gives f32.
/// With `rows`, which must be in range, it gives those of the rounded rows.
Tensor roundToInt8(Builder &builder, const Tensor &a, int64_t blockSize,
                   const Tensor *rows = nullptr);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_QUANTIZED_H
