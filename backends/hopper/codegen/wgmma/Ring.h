#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_RING_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_RING_H

#include "backends/hopper/codegen/HopperLauncher.h"
#include "backends/hopper/codegen/Ptx.h"
#include "backends/hopper/codegen/wgmma/Tiling.h"

namespace tercet::hopper {

/// The stages in shared memory. Each has an mbarrier whose phase ends when it
/// is full, and one whose phase ends when every consumer warp has left it. Two
/// blocks that share loads also count each other's consumers.
class Ring {
public:
  /// A stage, and the parity of the lap that it is met on.
  struct Position {
    Values getValues() const { return {stage, lap}; }

    Bits stage;
    Bits lap;
  };

  /// Initialises the barriers. Every thread of the cluster must come here.
  Ring(HopperLauncher &launcher, const Tiling &tiling, Index producers,
       Index blocksPerCluster);
  /// And here, before it ends.
  void close() const;

  Position getStart() const { return {toInt32(b, 0), toInt32(b, 0)}; }
  Position resume(mlir::ValueRange values) const {
    return {{b, values[0]}, {b, values[1]}};
  }
  Position getNext(Position position) const;
  Bits getPreviousStage(Position position) const;

  /// Of any byte of the block's shared memory.
  Bits getAddress(int64_t offset) const { return base + offset; }
  Bits getAddress(Position position) const {
    return position.stage * tiling.stageBytes + Value(base);
  }
  Bits getFullBarrier(Position position) const {
    return getBarrier(position.stage, 0);
  }

  void waitUntilEmpty(Position position) const;
  void waitUntilFull(Position position) const;
  /// Called by a whole consumer warp. Does nothing unless `condition` holds.
  void release(Bits stage, mlir::Value condition) const;

private:
  using Value = mlir::Value;

  Bits getBarrier(Bits stage, int64_t which) const {
    return stage * 16 +
           Value(getAddress(tiling.getBarriersStart() + which * 8));
  }

  Builder &b;
  const Tiling &tiling;
  Index blocksPerCluster;
  Bits base;
};

/// Of the first byte of a memref in a body: an `i32` in shared memory, and an
/// `i64` in global memory.
Bits getSharedAddress(Builder &b, mlir::Value memref);
Bits getGlobalAddress(Builder &b, mlir::Value memref);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_RING_H
