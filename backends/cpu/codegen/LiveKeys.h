#ifndef TERCET_BACKENDS_CPU_CODEGEN_LIVEKEYS_H
#define TERCET_BACKENDS_CPU_CODEGEN_LIVEKEYS_H

#include "backends/cpu/codegen/BlockSoftmax.h"

namespace tercet::cpu {

/// Finds the keys of a block that can be left out for a whole band of queries,
/// however the mask is spelled, and with no change to the result.
///
/// The product of a query and a key is bounded by their magnitudes, and so is
/// the score that the mask makes of it. A key is dead if its upper bound is so
/// far below some other key's lower bound that its exponential is 0. No key is
/// dead if any key or value is not finite, since even a masked one then gives
/// NaN.
class LiveKeys {
public:
  /// `granule` is a multiple of the lanes. Not for use inside a loop.
  LiveKeys(ScoreMask mask, BandProduct &scores, Index height, int64_t granule);

  /// Once both products have packed all of their B.
  void startMatrix(BandProduct &output);
  void startBand(const Scores &scores, const Rows &queries);
  /// The part of `block` from the first granule that has a live key to the
  /// last. It is empty if none has.
  Range trim(const Scores &scores, Range block);

private:
  mlir::Value areLive(const LaneBuilder &lanes, const Scores &scores, Point row,
                      Index position, Index first);
  mlir::Value hasLiveKey(const Scores &scores, const Point &row, Index position,
                         Index first);

  Builder &b;
  ScoreMask mask;
  BandProduct &product;
  int64_t granule;
  /// One f32: the greatest magnitude of any key's element.
  mlir::Value greatestOfKeys;
  /// For each row: a bound on its products, and a score up to which a key is
  /// dead.
  mlir::Value bounds;
  mlir::Value limits;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_LIVEKEYS_H
