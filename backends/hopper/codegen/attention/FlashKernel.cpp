#include "backends/hopper/codegen/attention/FlashKernel.h"

#include "backends/hopper/codegen/attention/Consumer.h"
#include "backends/hopper/codegen/attention/LiveTiles.h"
#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/wgmma/Wgmma.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/gpu/AttentionKernel.h"
#include "compiler/codegen/gpu/FactorReader.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

/// Registers for each thread, once the producer has given up the rest.
constexpr int64_t kProducerShare = 40, kConsumerShare = 232;

class FlashKernel {
public:
  FlashKernel(HopperLauncher &launcher, FlashPlan &plan)
      : launcher(launcher), b(launcher.b), plan(plan),
        doubt(launcher.allocateScratch(b.getI32Type(), Index(b, 1))),
        tiles(launcher, plan, doubt),
        queries(launcher, plan.layout.first, 0, kRun, /*isAlongK=*/true),
        consumer(launcher, plan),
        band{Index(b, 0), Index(b, 0), Index(b, 0), tiles.count} {}

  void emit() {
    Index bands = plan.layout.countRows().ceilDiv(plan.rows);
    int64_t threads = plan.countConsumerWarps() * gpu::kWarp + kWarpgroup;
    launcher.launchWithRegisters(
        "flash",
        {plan.layout.countMatrices() * bands, Index(b, threads), threads},
        movesRegisters() ? std::optional(kEvenShare) : std::nullopt, [&] {
          // Under a causal mask the last rows take longest, so they go first.
          band.matrix = launcher.getBlock() / bands;
          band.firstRow = (bands - 1 - launcher.getBlock() % bands) * plan.rows;
          emitBlock();
        });
    gpu::emitRecomputingScores(launcher, plan.attention, [&] {
      return Bits(b, b.create<memref::LoadOp>(doubt, Value(Index(b, 0))))
          .differs(0);
    });
  }

private:
  bool movesRegisters() const { return plan.rows > kRowsPerGroup; }

  void doubtIfNaN(Value size) {
    when(b, b.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, size, size),
         [&] {
           b.create<memref::AtomicRMWOp>(arith::AtomicRMWKind::ori,
                                         toInt32(b, 1), doubt,
                                         Value(Index(b, 0)));
         });
  }

  /// Leaves a run of a query in shared memory, and in `words` the sum of the
  /// sizes of all of its elements.
  void storeRun(const Ring &ring, Value words, Index i, ValueRange run) {
    const FlashProduct &scores = plan.scores;
    Bits address = ring.getAddress(plan.getQueriesStart()) +
                   Value(evaluate(layOutBoxes(plan.rows, scores.pitch, 16),
                                  toInt32(b, i)) *
                         2);
    for (const Values &part : scores.packRun(b, run, kA)) {
      storeShared(b, address, part, kRun * 2);
      address = address + plan.countQueryPartBytes();
    }
    Value sum = makeZeros(b, b.getF32Type());
    for (Value element : run)
      sum = b.create<arith::AddFOp>(
          sum, scores.measure(b, element, kA).as(b.getF32Type()));
    for (int64_t mask = scores.pitch / kRun / 2; mask > 0; mask /= 2)
      sum = b.create<arith::AddFOp>(
          sum, exchangeWith(b, Bits(b, sum), mask).as(b.getF32Type()));
    when(b, (i % scores.pitch).equals(0), [&] {
      b.create<memref::StoreOp>(Bits(b, sum), words, Value(i / scores.pitch));
      doubtIfNaN(sum);
    });
  }

  void loadQueries(const Ring &ring, Value words) {
    constexpr int64_t kRunsInFlight = 4;
    const gpu::Matmul &first = plan.layout.first;
    int64_t pitch = plan.scores.pitch,
            step = plan.countConsumerWarps() * gpu::kWarp * kRun;
    forRange(b, launcher.getThread() * kRun, plan.rows * pitch,
             step * kRunsInFlight, [&](Index start) {
               SmallVector<Values> runs;
               for (int64_t run = 0; run < kRunsInFlight; ++run) {
                 Index i = start + run * step;
                 gpu::Point row = plan.layout.getPoint(
                     first, band.matrix, band.firstRow + i / pitch);
                 runs.push_back(queries.read(
                     first.sides[0].value, row,
                     {b, row[first.sides[0].ownLoops[0]].value}, i % pitch));
               }
               for (int64_t run = 0; run < kRunsInFlight; ++run)
                 storeRun(ring, words, start + run * step, runs[run]);
             });
    emitPtx(b, "fence.proxy.async.shared::cta;");
  }

  void produce(const Ring &ring) {
    auto sweep = [&](ValueRange start,
                     ArrayRef<const FlashProduct *> products) {
      return forRange(b, band.firstTile, band.endTile, 1, start,
                      [&](Index tile, ValueRange values) {
                        Ring::Position position = ring.resume(values);
                        for (const FlashProduct *product : products) {
                          ring.waitUntilEmpty(position);
                          Bits barrier = ring.getFullBarrier(position);
                          int64_t bytes = plan.countTileBytes(*product);
                          arriveExpecting(b, barrier, toInt32(b, bytes));
                          copyInBulk(b, ring.getAddress(position),
                                     tiles.locate(*product, band.matrix, tile),
                                     bytes, barrier);
                          position = ring.getNext(position);
                        }
                        return position.getValues();
                      });
    };
    Values position = ring.getStart().getValues();
    if (!plan.sweepsOnce)
      position = sweep(position, &plan.scores);
    sweep(position, {&plan.scores, &plan.output});
  }

  void emitBlock() {
    int64_t consumers = plan.countConsumerWarps();
    Ring ring(launcher, plan.getRing(), /*producers=*/Index(b, 1),
              /*blocksPerCluster=*/Index(b, 1));
    Value words = launcher.getShared(plan.getWordsStart(), b.getI32Type(),
                                     plan.rows + consumers);
    Bits warp = broadcastInWarp(b, getThreadId(b) >> 5);
    Value greatestOfKeys = tiles.findGreatest(band.matrix);
    gpu::ifElse(
        b, warp.isBelow(consumers), [&] { loadQueries(ring, words); },
        [&] { doubtIfNaN(greatestOfKeys); });
    launcher.synchronize();
    if (plan.mask && launcher.options.isEnabled(kMaskSkipping))
      std::tie(band.firstTile, band.endTile) =
          LiveTiles(launcher, plan, *plan.mask, band.matrix, band.firstRow,
                    tiles.count)
              .find(words, greatestOfKeys);
    gpu::ifElse(
        b, warp.isBelow(consumers),
        [&] {
          if (movesRegisters())
            setRegisters(b, "inc", kConsumerShare);
          consumer.emit(ring, band, warp & (consumers - 1));
        },
        [&] {
          if (movesRegisters())
            setRegisters(b, "dec", kProducerShare);
          when(b, warp.equals(consumers),
               [&] { when(b, electInWarp(b), [&] { produce(ring); }); });
        });
  }

  HopperLauncher &launcher;
  Builder &b;
  FlashPlan &plan;
  /// An `i32` in scratch: whether an element is not moderate.
  Value doubt;
  KeyTiles tiles;
  gpu::FactorReader queries;
  Consumer consumer;
  Band band;
};

} // namespace

Value suitsFlash(gpu::Launcher &launcher, const Attention &attention) {
  // A shorter sum would round more often than the program's does.
  constexpr int64_t kLeastKeys = 16;
  Builder &b = launcher.b;
  std::unique_ptr<FlashPlan> plan = FlashPlan::make(launcher, attention);
  if (!plan)
    return flag(b, false);
  const gpu::AttentionRows &layout = plan->layout;
  Index keys = layout.first.count(1);
  return both(b, Index(b, 0) < layout.countMatrices().min(layout.countRows()),
              both(b, Index(b, kLeastKeys) <= keys,
                   keys <= kTensorCoreChunk.get(b.getContext())));
}

std::string emitFlash(HopperLauncher &launcher, const Attention &attention) {
  std::unique_ptr<FlashPlan> plan = FlashPlan::make(launcher, attention);
  FlashKernel(launcher, *plan).emit();
  launcher.hasRegisterOperands = true;
  return plan->sweepsOnce ? "flash" : "flash in two sweeps";
}

} // namespace tercet::hopper
