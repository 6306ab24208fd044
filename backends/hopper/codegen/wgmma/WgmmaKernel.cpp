// A block has one or two consumer warpgroups, each with 64 rows of the tile,
// and after them a producer.

#include "backends/hopper/codegen/wgmma/WgmmaKernel.h"

#include "backends/hopper/codegen/wgmma/Epilogue.h"
#include "backends/hopper/codegen/wgmma/ExtremeScales.h"
#include "backends/hopper/codegen/wgmma/MainLoop.h"
#include "backends/hopper/codegen/wgmma/PackedFeed.h"
#include "backends/hopper/codegen/wgmma/PackedMatvec.h"
#include "backends/hopper/codegen/wgmma/Producer.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

/// Registers for each thread, once the producer has given up what it does not
/// need.
constexpr int64_t kProducerShare = 72, kConsumerShare = 216;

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
  if (known && matmul.groups)
    known = llvm::divideCeilSigned(
        *known, matmul.count(matmul.listMatrixLoops()).getConstant().value());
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
  Index matrices = matmul.count(matmul.listMatrixLoops());
  // The groups are taken to be alike.
  if (matmul.groups)
    lines = lines.ceilDiv(matrices);
  for (const Tiling &tiling : tilings.drop_front()) {
    Value isBetter = chosen < lines;
    if (&tiling == &tilings.back()) {
      Index tiles = matrices * matmul.count(kA).ceilDiv(tiling.rows) *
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
  epilogue.prepare(tiling);
  int64_t threads =
      tiling.countConsumerWarps() * gpu::kWarp + producer.countThreads();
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
        Ring ring(launcher, tiling.getRing(), producer.threads,
                  producer.blocksPerCluster);
        // If all that branches around a warp's synchronisation is known to be
        // the same in its lanes, ptxas keeps descriptors in uniform registers.
        Bits warp = broadcastInWarp(b, getThreadId(b) >> 5);
        gpu::ifElse(
            b, warp.isBelow(tiling.countConsumerWarps()),
            [&] {
              if (movesRegisters(tiling))
                setRegisters(b, "inc", kConsumerShare);
              consume(ring, warp);
              epilogue.close();
              ring.close();
            },
            [&] {
              if (movesRegisters(tiling))
                setRegisters(b, "dec", kProducerShare);
              producer.emit(ring, warp.equals(tiling.countConsumerWarps()));
              ring.close();
            });
      });
}

void launchTiles(HopperLauncher &launcher, gpu::Matmul &matmul,
                 ArrayRef<Tiling> tilings) {
  const Arithmetic &arithmetic = tilings.front().arithmetic;
  Index columns = pickColumns(launcher, matmul, tilings);
  Index residents(launcher.b, 1);
  for (const Tiling &tiling : tilings)
    residents = Index(launcher.b, tiling.residents)
                    .onlyIf(columns.equals(tiling.columns), residents);
  Schedule schedule(launcher, matmul, tilings.front().rows, columns,
                    arithmetic.getStageDepth(), residents);
  Epilogue epilogue(launcher, matmul, arithmetic, schedule,
                    tilings.front().countConsumerWarps());
  when(launcher.b, Index(launcher.b, 0) < schedule.total, [&] {
    for (const Tiling &tiling : tilings)
      when(launcher.b, columns.equals(tiling.columns),
           [&] { launch(launcher, tiling, schedule, epilogue); });
  });
  epilogue.emitSecondLaunch();
  when(launcher.b, Index(launcher.b, 0) < schedule.total,
       [&] { redoExtremeLines(launcher, tilings.front()); });

  launcher.hasRegisterOperands |= tilings.front().hasRegisterOperand();
  requestPackings(launcher, tilings.front());
}

int64_t readRows(const ConfigurationReader &reader) {
  return reader.getNumber("rows", {kRowsPerGroup, 2 * kRowsPerGroup});
}

std::string describe(const Tiling &tiling) {
  const Arithmetic &arithmetic = tiling.arithmetic;
  std::string path;
  llvm::raw_string_ostream(path)
      << "wgmma of " << arithmetic.sides[kA].type
      << (tiling.feeds[kA].isPacked ? ", A packed" : "")
      << (tiling.hasRegisterOperand() ? ", A in registers" : "")
      << (tiling.feeds[kB].input ? "" : ", B computed")
      << (arithmetic.promotion != 0 ? ", promoted" : "")
      << (tiling.matmul.groups ? ", grouped" : "");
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
  int64_t rows = readRows(reader);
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

  Builder &b = launcher.b;
  Value isMatvec = flag(b, !launcher.isOneRowTaken &&
                               suitsPackedMatvec(launcher, tilings.front()));
  isMatvec = both(b, isMatvec,
                  matmul.groups ? gpu::isThin(matmul, kB)
                                : matmul.count(kB).equals(1));
  SmallVector<std::string> paths;
  gpu::ifElse(
      b, isMatvec,
      [&] {
        launchPackedMatvecs(launcher, tilings.front());
        paths.emplace_back("mma for one row");
      },
      [&] {
        launchTiles(launcher, matmul, tilings);
        paths.insert(paths.begin(), describe(tilings.front()));
      });
  return llvm::join(paths, ", or ");
}

std::unique_ptr<gpu::Matvec> createMatvec(HopperLauncher &launcher,
                                          const gpu::Matmul &matmul, int thin,
                                          bool mayUseRegisters,
                                          const ConfigurationReader &reader) {
  gpu::Matmul oriented = matmul;
  std::optional<Arithmetic> arithmetic =
      Arithmetic::choose(oriented, launcher.options, mayUseRegisters);
  if (!arithmetic)
    return nullptr;
  Tiling tiling(oriented, *arithmetic, readRows(reader), kLeastColumns,
                launcher.options);
  if (suitsPackedMatvec(launcher, tiling))
    return createPackedMatvec(launcher, tiling);
  if (llvm::any_of(tiling.feeds, std::mem_fn(&Feed::isPacked)))
    return nullptr;
  return gpu::createThinMatvec(launcher, matmul, thin);
}

} // namespace tercet::hopper
