#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_SCHEDULE_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_SCHEDULE_H

#include "backends/hopper/codegen/wgmma/Segments.h"
#include "backends/hopper/codegen/wgmma/Tiling.h"

namespace tercet::hopper {

/// One tile of the result, over a part of k.
struct Work {
  Index split;
  Index matrix;
  gpu::Point origin;
  /// Which tile it is along each side, and its first lines.
  std::array<Index, 2> tiles, firsts;
  /// No line of B from this one on has a result here.
  Index endOfB;
  /// Counted in stages along k.
  Index firstStage;
  Index endStage;
};

/// How the work is dealt to blocks, each of which stays for all of its share.
/// The host works this out, but for the segments of a grouped contraction,
/// which are its tiles of B.
struct Schedule {
  /// A multiprocessor runs `residents` blocks at once.
  Schedule(HopperLauncher &launcher, const gpu::Matmul &matmul, int64_t rows,
           Index columns, int64_t depth, Index residents);

  /// Runs this block's share, carrying values through it.
  void forWork(
      mlir::ValueRange carried,
      llvm::function_ref<Values(const Work &, mlir::ValueRange)> body) const;

  HopperLauncher &launcher;
  const gpu::Matmul &matmul;
  std::array<Index, 2> lines;
  std::optional<Segments> segments;
  Index matrices;
  std::array<Index, 2> tiles;
  Index stages;
  /// The parts that k is cut into, to occupy the GPU if tiles are few, and so
  /// that no sum is longer than `kTensorCoreChunk`.
  Index splits;
  Index stagesPerSplit;
  /// At most.
  Index total;
  /// Even, if `total` is and there are two multiprocessors.
  Index blocks;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_SCHEDULE_H
