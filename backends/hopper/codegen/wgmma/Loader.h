#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_LOADER_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_LOADER_H

#include "backends/hopper/codegen/wgmma/Ring.h"
#include "backends/hopper/codegen/wgmma/Schedule.h"

namespace tercet::hopper {

/// Brings one feed into a stage, in the fastest way that its strides allow: as
/// a run of packed bytes, by TMA, by `cp.async`, or through registers. Where
/// strides are dynamic, the host chooses.
class Loader {
public:
  /// Builds the host's part. A shared feed is loaded in two halves or more.
  Loader(HopperLauncher &launcher, const gpu::Matmul &matmul, const Feed &feed,
         bool mayBeShared);

  /// What a load needs to know.
  struct Request {
    const Work &work;
    Index stage;
    /// Of the stage.
    Bits address;
    Bits barrier;
  };
  /// For one thread, if `isBulk`. If `isShared`, it starts half of the boxes,
  /// for both blocks.
  void loadInBulk(const Request &request, mlir::Value isShared) const;
  /// For the whole warpgroup, otherwise.
  void loadByThreads(const Request &request) const;

  const Feed &feed;
  mlir::Value isBulk;

private:
  /// The loops along the rows of the feed's boxes, and those across them.
  llvm::ArrayRef<unsigned> getLoops(bool inner) const;
  Index getStride(unsigned loop) const;
  void tryTensorMap();
  /// Whether pieces of `bytes` are contiguous and aligned.
  mlir::Value canCopy(int64_t bytes) const;

  void loadBoxes(const Request &request, mlir::Value isShared) const;
  /// Divides the feed among threads, in pieces of `count` slots.
  void forPieces(
      const Request &request, int64_t count,
      llvm::function_ref<void(Bits address, Index line, Index k)> body) const;
  gpu::Point locate(const Work &work, Index line, Index k) const;
  void copyPieces(const Request &request, int64_t bytes) const;
  void computePieces(const Request &request) const;

  HopperLauncher &launcher;
  Builder &b;
  const gpu::Matmul &matmul;
  /// Null if the feed is computed.
  const TensorView *view = nullptr;
  mlir::AffineMap map;
  int64_t boxHeight;
  /// Those that the tensor map has a dimension for.
  llvm::SmallVector<unsigned> matrixLoops;
  mlir::Value copiesWide, copiesWords;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_LOADER_H
