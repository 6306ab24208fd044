// How the weights of a matmul lie in an artifact. Each is cut into panels along
// n, which are padded with zeros. The batch has only the loops that B uses.
//
//   Panels     [batch][panel][k][column]
//   Words      [batch][panel][k / group][column][k % group]
//   Dots       as Words, of unsigned elements. Within a word they are ordered
//   so
//              that a shift and a mask give consecutive k, each in `dotBits`
//   parameter  [panel][its other dimensions][column]
//
// A group is as many elements as fill a word, so one load gives several rows
// of a panel. There k is padded to a multiple of `Matmul::kMaxSpan`.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_WEIGHTLAYOUT_H
#define TERCET_BACKENDS_CPU_CODEGEN_WEIGHTLAYOUT_H

#include "backends/cpu/codegen/Matmul.h"
#include "compiler/Backend.h"

namespace tercet::cpu {

/// The bits of a word in the layouts Words and Dots.
int64_t getWordBits(mlir::Type element);

/// By the position of the kernel's argument.
std::map<unsigned, Packing> getPackings(const Matmul &matmul, int64_t columns);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_WEIGHTLAYOUT_H
