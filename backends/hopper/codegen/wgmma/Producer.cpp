#include "backends/hopper/codegen/wgmma/Producer.h"

using namespace mlir;

namespace tercet::hopper {

Producer::Producer(HopperLauncher &launcher, const Tiling &tiling,
                   const Schedule &schedule)
    : usesThreads(flag(launcher.b, false)), threads(launcher.b, 1),
      blocksPerCluster(threads), launcher(launcher), b(launcher.b),
      tiling(tiling), schedule(schedule), bulkBytes(b, 0) {
  // A narrower B is too small a part of the traffic to be worth waiting for.
  constexpr int64_t kLeastShared = 128;
  bool mayShare = tiling.columns >= kLeastShared &&
                  !tiling.feeds[kB].isPacked && !tiling.matmul.groups;
  for (const Feed &feed : tiling.feeds) {
    Value isBulk = loaders
                       .emplace_back(launcher, tiling.matmul, feed,
                                     mayShare && feed.side == kB)
                       .isBulk;
    usesThreads = either(b, usesThreads, negate(b, isBulk));
    bulkBytes = bulkBytes + Index(b, feed.countBytes()).onlyIf(isBulk, 0);
  }
  threads = Index(b, kWarpgroup).onlyIf(usesThreads, 1);
  if (mayShare) {
    Index multiprocessors = launcher.countMultiprocessors();
    Value isLarge = both(b, Index(b, 1) < multiprocessors,
                         multiprocessors <= schedule.total);
    Value isEven = (schedule.tiles[kA] % 2).equals(0);
    blocksPerCluster = Index(b, 2).onlyIf(
        both(b, both(b, isLarge, isEven), loaders[kB].isBulk), 1);
  }
}

int64_t Producer::countThreads() const {
  return tiling.residents > 1 && matchPattern(usesThreads, m_Zero())
             ? gpu::kWarp
             : kWarpgroup;
}

void Producer::loadInBulk(const Loader &loader,
                          const Loader::Request &request) const {
  when(b, loader.isBulk, [&] {
    loader.loadInBulk(request, &loader == &loaders[kB]
                                   ? blocksPerCluster.equals(2)
                                   : flag(b, false));
  });
}

void Producer::fillAlone(const Loader::Request &request) const {
  arriveExpecting(b, request.barrier, toInt32(b, bulkBytes));
  for (const Loader &loader : loaders)
    loadInBulk(loader, request);
}

void Producer::fillTogether(const Loader::Request &request) const {
  Value isFirst = (launcher.getThread() % kWarpgroup).equals(0);
  when(b, both(b, isFirst, Index(b, 0) < bulkBytes), [&] {
    emitPtx(b, "mbarrier.expect_tx.shared::cta.b64 [$0], $1;",
            Values{request.barrier, toInt32(b, bulkBytes)});
    for (const Loader &loader : loaders)
      loadInBulk(loader, request);
  });
  for (const Loader &loader : loaders)
    when(b, negate(b, loader.isBulk), [&] { loader.loadByThreads(request); });
  // This keeps the phase open until the thread's copies have ended.
  emitPtx(b, "cp.async.mbarrier.arrive.shared::cta.b64 [$0];",
          Value(request.barrier));
  emitPtx(b, "mbarrier.arrive.shared::cta.b64 _, [$0];",
          Value(request.barrier));
}

void Producer::forStages(
    const Ring &ring, function_ref<void(const Loader::Request &)> fill) const {
  schedule.forWork(
      ring.getStart().getValues(), [&](const Work &work, ValueRange start) {
        return forRange(b, work.firstStage, work.endStage, 1, start,
                        [&](Index stage, ValueRange values) {
                          Ring::Position position = ring.resume(values);
                          ring.waitUntilEmpty(position);
                          fill({work, stage, ring.getAddress(position),
                                ring.getFullBarrier(position)});
                          return ring.getNext(position).getValues();
                        });
      });
}

void Producer::emit(const Ring &ring, Value isFirstWarp) const {
  gpu::ifElse(
      b, usesThreads,
      [&] {
        forStages(ring, std::bind_front(&Producer::fillTogether, this));
        emitPtx(b, "cp.async.wait_all;");
      },
      [&] {
        when(b, isFirstWarp, [&] {
          when(b, electInWarp(b), [&] {
            forStages(ring, std::bind_front(&Producer::fillAlone, this));
          });
        });
      });
}

} // namespace tercet::hopper
