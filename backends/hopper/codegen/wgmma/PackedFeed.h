// A weight lies in the artifact as [matrix][tile][copy], where each copy has
// the bytes of one stage, padded with zeros. The matrices are those that it
// varies with.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PACKEDFEED_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PACKEDFEED_H

#include "backends/hopper/codegen/wgmma/Tiling.h"
#include "compiler/weights/Packing.h"

namespace tercet::hopper {

class PackedFeed {
public:
  PackedFeed(const gpu::Matmul &matmul, const Feed &feed);

  Packing getPacking() const;
  /// The offset in bytes of what a stage gets.
  Index locate(const gpu::Point &origin, Index tile, Index stage) const;
  /// One element, from global memory.
  Lanes read(const gpu::Point &origin, Index line, Index k) const;

private:
  /// The offset in the plain weight of each point of `loops`.
  std::vector<int64_t> listOffsets(llvm::ArrayRef<unsigned> loops) const;
  int64_t count(llvm::ArrayRef<unsigned> loops) const {
    return matmul.count(loops).getConstant().value();
  }

  const gpu::Matmul &matmul;
  const Feed &feed;
  mlir::AffineMap map;
  llvm::SmallVector<unsigned> matrixLoops;
  /// A parameter whose block is longer than a stage is not repeated.
  int64_t stagesPerCopy = 1;
  int64_t tiles;
  int64_t copies;
};

/// Asks for the layouts of all the packed feeds.
void requestPackings(gpu::Launcher &launcher, const Tiling &tiling);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_PACKEDFEED_H
