// A block has one or two consumer warpgroups, each with 64 rows of the tile,
// and after them a producer.

#include "backends/hopper/codegen/wgmma/WgmmaKernel.h"

#include "backends/hopper/codegen/wgmma/Epilogue.h"
#include "backends/hopper/codegen/wgmma/ExtremeScales.h"
#include "backends/hopper/codegen/wgmma/MainLoop.h"
#include "backends/hopper/codegen/wgmma/PackedFeed.h"
#include "backends/hopper/codegen/wgmma/Producer.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

/// Registers for each thread of three warpgroups: at first, and once the
/// producer has given up what it does not need.
constexpr int64_t kEvenShare = 168, kProducerShare = 72, kConsumerShare = 216;

/// The counts of columns to build a kernel for, from the least.
SmallVector<int64_t> listColumns(const gpu::Matmul &matmul,
                                 const Arithmetic &arithmetic) {
  constexpr int64_t kLeast = 16, kMiddle = 64;
  // Promotion takes a second set of registers.
  int64_t most = arithmetic.promotion == 0 ? 256 : 128;
  std::optional<int64_t> known = matmul.count(kB).getConstant();
  if (!known)
    return {kLeast, kMiddle, most};
  return {std::clamp<int64_t>(static_cast<int64_t>(llvm::PowerOf2Ceil(*known)),
                              kLeast, most)};
}

/// The narrowest tile that covers B, or else the widest, unless that would
/// leave most of the GPU idle.
Index chooseColumns(HopperLauncher &launcher, const gpu::Matmul &matmul,
                    ArrayRef<Tiling> tilings) {
  Index lines = matmul.count(kB), chosen(launcher.b, tilings.front().columns);
  for (const Tiling &tiling : tilings.drop_front()) {
    Value isBetter = chosen < lines;
    if (&tiling == &tilings.back()) {
      Index tiles = matmul.count(matmul.batch) *
                    matmul.count(kA).ceilDiv(tiling.rows) *
                    lines.ceilDiv(tiling.columns);
      isBetter = both(launcher.b, Index(launcher.b, tiling.columns / 2) < lines,
                      launcher.countMultiprocessors() <= tiles * 3);
    }
    chosen = Index(launcher.b, tiling.columns).onlyIf(isBetter, chosen);
  }
  return chosen;
}

bool movesRegisters(const Tiling &tiling) {
  return tiling.rows > kRowsPerGroup &&
         tiling.columns * (tiling.arithmetic.promotion == 0 ? 1 : 2) >= 256;
}

/// What a thread may start with, unless ptxas is free to choose.
std::optional<int64_t> countRegisters(const Tiling &tiling, int64_t threads) {
  if (movesRegisters(tiling))
    return kEvenShare;
  if (tiling.residents == 1)
    return std::nullopt;
  // Each of a multiprocessor's four parts has whole warps.
  constexpr int64_t kRegistersOfPart = 16384, kGranule = 8;
  int64_t warps =
      llvm::divideCeilSigned(threads * tiling.residents, 4 * gpu::kWarp);
  return kRegistersOfPart / (warps * gpu::kWarp) / kGranule * kGranule;
}

void launch(HopperLauncher &launcher, const Tiling &tiling,
            const Schedule &schedule, Epilogue &epilogue) {
  Builder &b = launcher.b;
  Producer producer(launcher, tiling, schedule);
  int64_t threads =
      tiling.countConsumerWarps() * gpu::kWarp + producer.countThreads();
  auto setRegisters = [&](const char *direction, int64_t count) {
    if (movesRegisters(tiling))
      emitPtx(b, Twine("setmaxnreg.") + direction + ".sync.aligned.u32 " +
                     Twine(count) + ";");
  };
  auto consume = [&](const Ring &ring, Bits warp) {
    schedule.forWork(ring.getStart().getValues(), [&](const Work &work,
                                                      ValueRange values) {
      Ring::Position position = ring.resume(values);
      Value sums = MainLoop(b, tiling, ring, work, warp, producer.usesThreads)
                       .emit(position);
      // LLVM cannot see the range of what was broadcast.
      epilogue.emit(tiling, work,
                    toIndex(b, warp & (tiling.countConsumerWarps() - 1)), sums);
      return position.getValues();
    });
  };
  launcher.launchClusters(
      llvm::formatv("wgmma_{0}x{1}_", tiling.rows, tiling.columns).str(),
      {schedule.blocks, Index(b, threads), threads}, producer.blocksPerCluster,
      countRegisters(tiling, threads), [&] {
        emitPtx(b, "griddepcontrol.launch_dependents;");
        Ring ring(launcher, tiling, producer.threads,
                  producer.blocksPerCluster);
        // If all that branches around a warp's synchronisation is known to be
        // the same in its lanes, ptxas keeps descriptors in uniform registers.
        Bits warp = broadcastInWarp(b, getThreadId(b) >> 5);
        gpu::choose(
            b, warp.isBelow(tiling.countConsumerWarps()),
            [&] {
              setRegisters("inc", kConsumerShare);
              consume(ring, warp);
              ring.close();
            },
            [&] {
              setRegisters("dec", kProducerShare);
              producer.emit(ring, warp.equals(tiling.countConsumerWarps()));
              ring.close();
            });
      });
}

WgmmaKernel describe(const Tiling &tiling) {
  const Arithmetic &arithmetic = tiling.arithmetic;
  WgmmaKernel kernel{.hasRegisterOperands = tiling.hasRegisterOperand()};
  llvm::raw_string_ostream(kernel.path)
      << "wgmma of " << arithmetic.sides[kA].type
      << (tiling.feeds[kA].isPacked ? ", A packed" : "")
      << (tiling.hasRegisterOperand() ? ", A in registers" : "")
      << (tiling.feeds[kB].input ? "" : ", B computed")
      << (arithmetic.promotion != 0 ? ", promoted" : "");
  for (const Feed &feed : tiling.feeds)
    if (feed.isPacked)
      kernel.packings[cast<BlockArgument>(feed.input->get()).getArgNumber()] =
          PackedFeed(tiling.matmul, feed).getPacking();
  return kernel;
}

} // namespace

std::optional<WgmmaKernel> emitWgmma(HopperLauncher &launcher,
                                     bool mayUseRegisters) {
  std::optional<gpu::Matmul> matmul = gpu::Matmul::match(launcher);
  if (!matmul)
    return std::nullopt;
  std::optional<Arithmetic> arithmetic =
      Arithmetic::choose(*matmul, launcher.options, mayUseRegisters);
  if (!arithmetic)
    return std::nullopt;

  // A weight is packed alike for all of these: if B is one, there is only one.
  int64_t rows =
      matmul->count(kA).getConstant().value_or(INT64_MAX) <= kRowsPerGroup
          ? kRowsPerGroup
          : 2 * kRowsPerGroup;
  SmallVector<Tiling, 0> tilings;
  for (int64_t columns : listColumns(*matmul, *arithmetic))
    tilings.emplace_back(*matmul, *arithmetic, rows, columns, launcher.options);
  if (tilings.back().stages < 2)
    return std::nullopt;

  Index columns = chooseColumns(launcher, *matmul, tilings);
  Index residents(launcher.b, 1);
  for (const Tiling &tiling : tilings)
    residents = Index(launcher.b, tiling.residents)
                    .onlyIf(columns.equals(tiling.columns), residents);
  Schedule schedule(launcher, *matmul, rows, columns,
                    arithmetic->getStageDepth(), residents);
  Epilogue epilogue(launcher, *matmul, *arithmetic, schedule.splits);
  when(launcher.b, Index(launcher.b, 0) < schedule.total, [&] {
    for (const Tiling &tiling : tilings)
      when(launcher.b, columns.equals(tiling.columns),
           [&] { launch(launcher, tiling, schedule, epilogue); });
  });
  epilogue.emitSecondLaunch();
  when(launcher.b, Index(launcher.b, 0) < schedule.total,
       [&] { redoExtremeLines(launcher, tilings.front()); });
  return describe(tilings.front());
}

} // namespace tercet::hopper
