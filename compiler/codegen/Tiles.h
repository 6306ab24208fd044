// Builds `tercet.tile` on values that are each kept in a register of their own.

#ifndef TERCET_COMPILER_CODEGEN_TILES_H
#define TERCET_COMPILER_CODEGEN_TILES_H

#include "compiler/ir/Index.h"
#include "compiler/ir/Ops.h"

namespace tercet {

/// An operand: scalars, or vectors of one length, in row-major order.
struct Tile {
  Values parts;
  /// None for an operand of one dimension.
  std::optional<int64_t> rows = std::nullopt;
};

/// Gives the new accumulator, cut up as the old one is. No input is permuted.
Values applyTile(Builder &b, TileDescriptor descriptor,
                 llvm::ArrayRef<Tile> inputs, const Tile &accumulator);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_TILES_H
