#ifndef TERCET_BACKENDS_CPU_CODEGEN_AMX_H
#define TERCET_BACKENDS_CPU_CODEGEN_AMX_H

#include "backends/cpu/codegen/Descriptors.h"
#include "compiler/ir/Index.h"
#include "compiler/ir/Threshold.h"

namespace tercet::cpu {

/// A tile has this many rows, of at most as many words.
inline constexpr int64_t kTileSide = 16;
/// Two tiles by two of sums, and two of each factor, fill the eight registers.
inline constexpr int64_t kBlockSide = 2 * kTileSide;
/// With fewer rows of A, vectors are faster.
inline constexpr Threshold kLeastTileRows{"rows for a matrix unit", 12, 1};

/// Rows of 32-bit words in a memref of any element type. The offset and the
/// stride count words.
struct WordMatrix {
  WordMatrix from(Index::Operand row, Index::Operand column) const {
    return {memref, offset + stride * row + column, stride};
  }

  mlir::Value memref;
  Index offset;
  Index stride;
};

/// Sets `kBlockSide` rows of `c` to the products of those rows of `a`, each of
/// `depth` words, and the columns of `groups`, or adds the products to them.
/// Each of the one or two groups is `kTileSide` columns of B. `depth` is a
/// multiple of the descriptor's.
void multiplyTiles(Builder &b, AmxAttr descriptor, const WordMatrix &a,
                   llvm::ArrayRef<WordMatrix> groups, Index depth,
                   const WordMatrix &c, bool accumulates);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_AMX_H
