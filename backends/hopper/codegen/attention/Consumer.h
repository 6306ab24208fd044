#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_CONSUMER_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_CONSUMER_H

#include "backends/hopper/codegen/attention/FlashPlan.h"
#include "compiler/codegen/gpu/Widening.h"

namespace tercet::hopper {

/// A block's work: rows of one matrix, and a range of its tiles of keys.
struct Band {
  Index matrix, firstRow, firstTile, endTile;
};

/// What a consumer warpgroup does for its 64 rows. A thread has a quarter of
/// two of them, where WGMMA leaves its sums.
class Consumer {
public:
  /// Builds the host's part.
  Consumer(HopperLauncher &launcher, FlashPlan &plan);

  void emit(const Ring &ring, const Band &band, Bits warp);

private:
  /// What a sweep carries from tile to tile.
  struct State {
    Values getValues() const;
    static State resume(const Ring &ring, mlir::ValueRange values);

    Ring::Position position;
    /// For the two rows. A sum is this thread's part, of exponentials of the
    /// scores less the greatest.
    Values greatest, sums;
    mlir::Value output;
  };

  Values findScores(const Ring &ring, State &state, Bits warp, Index tile);
  Values applyMask(mlir::ValueRange products, Index tile);
  /// Takes a tile's scores into the state, and gives their exponentials.
  Values fold(State &state, mlir::ValueRange scores, bool scalesOutput);
  /// As the program has them, once the state has taken all tiles.
  Values findShares(const State &state, mlir::ValueRange scores);
  void addValues(const Ring &ring, State &state, Values shares);
  void store(const Band &band, mlir::Value output, mlir::ValueRange factors);

  mlir::Value makeFloat(float number);
  mlir::Value getPower(mlir::Value score, mlir::Value greatest);
  /// Shares that are split are first multiplied by this, so that their last
  /// parts do not underflow.
  float getLift() const { return plan.output.parts[kA] > 1 ? 0x1p24F : 1; }

  HopperLauncher &launcher;
  Builder &b;
  FlashPlan &plan;
  gpu::Widening widening;
  /// This thread's two, within the matrix, and as points of the scores' loops.
  llvm::SmallVector<Index, 2> rows;
  llvm::SmallVector<gpu::Point, 2> points;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_CONSUMER_H
