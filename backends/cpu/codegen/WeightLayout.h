// How the weights of a matmul lie in an artifact. Each is cut into panels along
// n, which are padded with zeros. The batch has only the loops that B uses.
//
//   Panels     [batch][panel][k][column]
//   Words      [batch][panel][k / group][column][k % group]
//   Dots       as Words, of unsigned elements, ordered within a word so that
//              a shift and a mask give consecutive k, each in `getDotBits`
//   parameter  [group's matrix][panel][its other dimensions][column]
//
// A group is as many elements as fill a word, so one load gives several rows
// of a panel. There k is padded to a multiple of `Matmul::kMaxSpan`.
//
// Dots of 6 bits have three words for 16 rows. Their bytes have the first 12 in
// their low bits, and the last four, a third in each word, in the top two.
//
// A panel of f32 has 16 columns for AVX, and 64 for AVX-512. An artifact with
// both stores the elements in panels of 16, of which AVX-512 reads four at
// once, and the parameters in panels of 64, of which AVX reads a quarter at a
// time.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_WEIGHTLAYOUT_H
#define TERCET_BACKENDS_CPU_CODEGEN_WEIGHTLAYOUT_H

#include "backends/cpu/codegen/Matmul.h"
#include "compiler/weights/Packing.h"

namespace tercet::cpu {

/// The bits of a word in the layouts Words and Dots.
int64_t getWordBits(mlir::Type element);

/// The dimension of a parameter that comes before its panels, or -1.
int64_t findMatrixDimension(const Matmul &matmul, mlir::AffineMap parameter);

Packings getPackings(const Matmul &matmul);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_WEIGHTLAYOUT_H
