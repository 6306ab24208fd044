#include "backends/hopper/codegen/wgmma/Ring.h"

using namespace mlir;

namespace tercet::hopper {

Ring::Ring(HopperLauncher &launcher, const Shape &shape, Index producers,
           Index blocksPerCluster)
    : b(launcher.b), shape(shape), blocksPerCluster(blocksPerCluster),
      // ptxas would otherwise work the address out again in each turn of a
      // loop.
      base(broadcastInWarp(
          b, getSharedAddress(
                 b, launcher.getShared(0, b.getI8Type(), shape.sharedBytes)))) {
  Bits thread = getThreadId(b);
  when(b, thread.isBelow(shape.stages), [&] {
    std::array counts = {producers, blocksPerCluster * shape.consumerWarps};
    for (int64_t which : {0, 1})
      emitPtx(b, "mbarrier.init.shared::cta.b64 [$0], $1;",
              Values{getBarrier(thread, which), toInt32(b, counts[which])});
    emitPtx(b, "fence.mbarrier_init.release.cluster;");
    emitPtx(b, "fence.proxy.async.shared::cta;");
  });
  gpu::ifElse(
      b, blocksPerCluster.equals(1), [&] { launcher.synchronize(); },
      [&] { synchronizeCluster(b); });
}

/// A block must outlive the other's arrivals at its barriers.
void Ring::close() const {
  when(b, negate(b, blocksPerCluster.equals(1)),
       [&] { synchronizeCluster(b); });
}

Ring::Position Ring::getNext(Position position) const {
  Value wraps = position.stage.equals(shape.stages - 1);
  return {toInt32(b, 0).onlyIf(wraps, Value(position.stage + 1)),
          position.lap ^ Value(Bits(b, wraps).resize(32))};
}

Bits Ring::getPreviousStage(Position position) const {
  return (position.stage - 1).min(shape.stages - 1);
}

/// On the first lap this names the phase before the first, which counts as
/// over.
void Ring::waitUntilEmpty(Position position) const {
  waitForPhase(b, getBarrier(position.stage, 1), position.lap ^ 1);
}

void Ring::waitUntilFull(Position position) const {
  waitForPhase(b, getFullBarrier(position), position.lap);
}

/// Lane i tells block i of the cluster.
void Ring::release(Bits stage, Value condition) const {
  // TMA writes through the async proxy, which an arrival alone does not order
  // after this warp's loads. WGMMA's own reads have been waited for.
  if (shape.isReadByThreads)
    emitPtx(b, "fence.proxy.async.shared::cta;");
  synchronizeWarp(b);
  Bits lane = getThreadId(b) & (gpu::kWarp - 1);
  Bits blocks = toInt32(b, blocksPerCluster);
  Value arrives = both(b, condition, lane.isBelow(Value(blocks)));
  if (blocksPerCluster.is(1)) {
    emitPtx(b, "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];",
            Values{arrives, getBarrier(stage, 1)});
    return;
  }
  Bits first = compute(
      b, "mapa.shared::cluster.u32",
      Values{getBarrier(toInt32(b, 0), 1), lane.min(Value(blocks - 1))});
  emitPtx(b, "@$0 mbarrier.arrive.shared::cluster.b64 _, [$1];",
          Values{arrives, stage * 16 + Value(first)});
}

} // namespace tercet::hopper
