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

constexpr int64_t kLeastColumns = 16;

/// Promotion takes a second set of registers.
int64_t countMostColumns(const Arithmetic &arithmetic) {
  return arithmetic.promotion == 0 ? 256 : 128;
}

/// The counts of columns to build a kernel for, from the least.
SmallVector<int64_t> listColumns(const gpu::Matmul &matmul,
                                 const Arithmetic &arithmetic) {
  constexpr int64_t kMiddle = 64;
  int64_t most = countMostColumns(arithmetic);
  std::optional<int64_t> known = matmul.count(kB).getConstant();
  if (!known)
    return {kLeastColumns, kMiddle, most};
  return {std::clamp<int64_t>(static_cast<int64_t>(llvm::PowerOf2Ceil(*known)),
                              kLeastColumns, most)};
}

/// The narrowest tile that covers B, or else the widest, unless that would
/// leave most of the GPU idle.
Index pickColumns(HopperLauncher &launcher, const gpu::Matmul &matmul,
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
        Ring ring(launcher, tiling, producer.threads,
                  producer.blocksPerCluster);
        // If all that branches around a warp's synchronisation is known to be
        // the same in its lanes, ptxas keeps descriptors in uniform registers.
        Bits warp = broadcastInWarp(b, getThreadId(b) >> 5);
        gpu::ifElse(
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

std::string describe(const Tiling &tiling) {
  const Arithmetic &arithmetic = tiling.arithmetic;
  std::string path;
  llvm::raw_string_ostream(path)
      << "wgmma of " << arithmetic.sides[kA].type
      << (tiling.feeds[kA].isPacked ? ", A packed" : "")
      << (tiling.hasRegisterOperand() ? ", A in registers" : "")
      << (tiling.feeds[kB].input ? "" : ", B computed")
      << (arithmetic.promotion != 0 ? ", promoted" : "");
  return path;
}

} // namespace

std::optional<Configuration> chooseWgmma(HopperLauncher &launcher,
                                         gpu::Matmul &matmul,
                                         bool mayUseRegisters) {
  std::optional<Arithmetic> arithmetic =
      Arithmetic::choose(matmul, launcher.options, mayUseRegisters);
  if (!arithmetic)
    return std::nullopt;
  bool isShort =
      matmul.count(kA).getConstant().value_or(INT64_MAX) <= kRowsPerGroup;
  int64_t rows = isShort ? kRowsPerGroup : 2 * kRowsPerGroup;
  SmallVector<int64_t> columns = listColumns(matmul, *arithmetic);
  if (Tiling(matmul, *arithmetic, rows, columns.back(), launcher.options)
          .stages < 2)
    return std::nullopt;
  return Configuration{"wgmma"}.set("rows", rows).setList("columns", columns);
}

std::string emitWgmma(HopperLauncher &launcher, gpu::Matmul &matmul,
                      bool mayUseRegisters, const ConfigurationReader &reader) {
  auto refuse = [&](StringRef reason) {
    reader.refuse(reason);
    return std::string();
  };
  std::optional<Arithmetic> arithmetic =
      Arithmetic::choose(matmul, launcher.options, mayUseRegisters);
  if (!arithmetic)
    return refuse("tensor cores cannot multiply these factors exactly");
  int64_t rows = reader.getNumber("rows", {kRowsPerGroup, 2 * kRowsPerGroup});
  SmallVector<Tiling, 0> tilings;
  for (int64_t columns : reader.getList(
           "columns",
           listPowersOfTwo(kLeastColumns, countMostColumns(*arithmetic))))
    tilings.emplace_back(matmul, *arithmetic, rows, columns, launcher.options);
  if (tilings.back().stages < 2)
    return refuse("shared memory has no room for two stages");
  // If B is a weight, it is packed for one width.
  if (tilings.size() > 1 && matmul.count(kB).getConstant())
    return refuse("a static size takes one count of columns");

  Index columns = pickColumns(launcher, matmul, tilings);
  Index residents(launcher.b, 1);
  for (const Tiling &tiling : tilings)
    residents = Index(launcher.b, tiling.residents)
                    .onlyIf(columns.equals(tiling.columns), residents);
  Schedule schedule(launcher, matmul, rows, columns,
                    arithmetic->getStageDepth(), residents);
  Epilogue epilogue(launcher, matmul, *arithmetic, schedule.splits);
  when(launcher.b, Index(launcher.b, 0) < schedule.total, [&] {
    for (const Tiling &tiling : tilings)
      when(launcher.b, columns.equals(tiling.columns),
           [&] { launch(launcher, tiling, schedule, epilogue); });
  });
  epilogue.emitSecondLaunch();
  when(launcher.b, Index(launcher.b, 0) < schedule.total,
       [&] { redoExtremeLines(launcher, tilings.front()); });

  launcher.hasRegisterOperands |= tilings.front().hasRegisterOperand();
  for (const Feed &feed : tilings.front().feeds)
    if (feed.isPacked)
      launcher.packings[cast<BlockArgument>(feed.input->get()).getArgNumber()] =
          PackedFeed(matmul, feed).getPacking();
  return describe(tilings.front());
}

} // namespace tercet::hopper
