#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_FFT_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_FFT_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// The factor by which part `from` of a sample enters part `to` of its product
/// with a root of unity, which turns it by `steps` of `length` in a turn:
/// clockwise, unless it `isInverse`. Part 0 is real and part 1 imaginary.
/// `steps` is below `length`. Zeros are exact, and small values are as accurate
/// as large ones.
Scalar getRootEntry(const Scalar &steps, const Scalar &length,
                    const Scalar &from, const Scalar &to, bool isInverse,
                    mlir::Type type);

/// Whether a length has only small prime factors.
bool isSmooth(int64_t length);

/// The unscaled transform of each row, in time `n log n`. From [row, part,
/// sample], with one part or two, to [row, 2, bin].
Tensor computeFft(Builder &builder, const Tensor &x, bool isInverse);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_FFT_H
