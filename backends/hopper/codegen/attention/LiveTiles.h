#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_LIVETILES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_LIVETILES_H

#include "backends/hopper/codegen/attention/KeyTiles.h"

namespace tercet::hopper {

/// Finds the tiles of keys that a band of rows must multiply, however the mask
/// is spelled. The sizes of a query and of the keys bound their product, and so
/// the score that the mask makes of it. A key is dead for a row if its score
/// must be so far below another's that its exponential is 0.
class LiveTiles {
public:
  LiveTiles(HopperLauncher &launcher, const FlashPlan &plan, ScoreMask mask,
            Index matrix, Index firstRow, Index tiles);

  /// For the whole block. `words` (FlashPlan.h) has each row's sum of the sizes
  /// of its query's elements. Gives the first tile that has a live key, and the
  /// end of the last. There is at least one.
  std::pair<Index, Index> find(mlir::Value words, mlir::Value greatestOfKeys);

private:
  mlir::Value getScore(Index key, mlir::Value product) const;
  void startRow(Index row, mlir::Value sizes, mlir::Value greatestOfKeys);
  mlir::Value isLive(Index key) const;
  mlir::Value hasLiveKey(Index tile) const;

  HopperLauncher &launcher;
  Builder &b;
  const FlashPlan &plan;
  ScoreMask mask;
  Index matrix, firstRow, tiles, keys;
  /// This thread's row, a bound on its products, and a score up to which a key
  /// is dead.
  gpu::Point point;
  mlir::Value bound, limit;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_LIVETILES_H
