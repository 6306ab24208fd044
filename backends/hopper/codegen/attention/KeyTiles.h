#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_KEYTILES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_KEYTILES_H

#include "backends/hopper/codegen/attention/FlashPlan.h"

namespace tercet::hopper {

/// The keys and the values in scratch, as the stages will hold them: split into
/// parts, swizzled, and padded with zeros. Every band of rows reads them, so
/// this one pass is a small share of the work.
class KeyTiles {
public:
  /// Builds the launch that makes them. It also clears the `i32` of `doubt`.
  KeyTiles(HopperLauncher &launcher, FlashPlan &plan, mlir::Value doubt);

  // For a later launch.

  /// Where a tile of the B of one of the plan's products is, in global memory.
  Bits locate(const FlashProduct &product, Index matrix, Index tile) const;
  /// For a whole warp: the greatest size of an element of the matrix's keys. It
  /// is NaN if a key or a value is not moderate.
  mlir::Value findGreatest(Index matrix) const;

  /// In each matrix.
  const Index count;

private:
  mlir::Value getScratch(const FlashProduct &product) const {
    return scratch[&product == &plan.output];
  }

  HopperLauncher &launcher;
  Builder &b;
  FlashPlan &plan;
  std::array<mlir::Value, 2> scratch;
  /// What each warp of the launch has measured.
  mlir::Value sizes;
};

/// Gives each lane the greatest of the warp's unsigned `i32`.
Bits findGreatestInWarp(Builder &b, Bits word);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_KEYTILES_H
