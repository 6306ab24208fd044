// Contractions that tensor cores cannot take, through tiles in shared memory.

#ifndef TERCET_COMPILER_CODEGEN_GPU_FMAKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_FMAKERNEL_H

#include "compiler/codegen/gpu/TileKernel.h"

namespace tercet::gpu {

/// The threads form a rectangle, and each has a square of `kLanes` in each
/// patch of the block's tile.
class FmaKernel : public TileKernel {
public:
  /// For the rows and for the columns.
  using Pair = std::array<int64_t, 2>;

  FmaKernel(Launcher &launcher, Matmul &matmul, Pair threads, Pair patches,
            int64_t depth);

protected:
  /// With one patch.
  FmaKernel(Launcher &launcher, Matmul &matmul, const Tiling &tiling);

  int64_t countSharedBytes() const override;
  Values getZeroSums() override;
  Values fetch(int side, Index line, Index k) override;
  void stash(int side, Index line, Index k, mlir::ValueRange run) override;
  Values multiply(mlir::ValueRange sums) override;
  std::optional<Index> getChunk() override;
  CompensatedSum carry(const CompensatedSum &sum) override;
  void store(mlir::ValueRange sums) override;

  /// Padded against bank conflicts.
  int64_t getPitch(int side) const { return tiling.lines[side] + kLanes; }
  int64_t countSharedBytes(int side) const;
  /// [k][line].
  TensorView getShared(int side);
  /// This thread's first line of a patch.
  Index getPlace(int side, Index patch);

  Pair threads, patches;
  LaneBuilder scalar, vectors;
};

bool suitsFma(const Matmul &matmul);
/// The sides that a tile can have, from the least.
llvm::SmallVector<int64_t> listFmaTiles(const Matmul &matmul);
void emitFma(Launcher &launcher, Matmul &matmul, int64_t tile);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_FMAKERNEL_H
