#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_BOXSTORES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_BOXSTORES_H

#include "backends/hopper/codegen/wgmma/Schedule.h"

namespace tercet::hopper {

/// A warp finishes its rows in pieces of so many columns.
inline constexpr int64_t kPieceColumns = 32;

/// The epilogue of large tiles. It runs where the sums lie, and leaves each
/// piece of the result in shared memory. TMA stores those while the warp goes
/// on to the next piece, or to the next tile.
class BoxStores {
public:
  BoxStores(HopperLauncher &launcher, const gpu::Matmul &matmul,
            const Arithmetic &arithmetic);

  // For the host.

  mlir::Value suits(const Tiling &tiling) const;
  void mapResult() const;

  // For a consumer warp.

  void emit(const Tiling &tiling, const Work &work, Index warp, Index pieces,
            mlir::Value sums) const;
  /// A block must outlive the stores that read its memory.
  void close() const;

private:
  int64_t getBits() const;
  /// Of a box.
  int64_t countLines(int side) const {
    return side == kA ? kRowsPerWarp : kPieceColumns;
  }
  Values select(mlir::Value sums, Index piece) const;

  HopperLauncher &launcher;
  Builder &b;
  const gpu::Matmul &matmul;
  const Arithmetic &arithmetic;
  mlir::Value result;
  /// The side whose lines are neighbours in the result.
  int inner;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_BOXSTORES_H
