#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_RING_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_RING_H

#include "backends/hopper/codegen/HopperLauncher.h"
#include "backends/hopper/codegen/Ptx.h"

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

  /// The stages start shared memory.
  struct Shape {
    int64_t stages, stageBytes;
    /// Each stage has two barriers, of 8 bytes.
    int64_t barriersStart;
    /// Of the whole block.
    int64_t sharedBytes;
    int64_t consumerWarps;
    /// Whether consumers load from a stage, and not only WGMMA.
    bool isReadByThreads;
  };

  /// Initialises the barriers. Every thread of the cluster must come here.
  Ring(HopperLauncher &launcher, const Shape &shape, Index producers,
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
    return position.stage * shape.stageBytes + Value(base);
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
    return stage * 16 + Value(getAddress(shape.barriersStart + which * 8));
  }

  Builder &b;
  Shape shape;
  Index blocksPerCluster;
  Bits base;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_RING_H
