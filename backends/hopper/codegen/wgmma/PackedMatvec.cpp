#include "backends/hopper/codegen/wgmma/PackedMatvec.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/wgmma/ExtremeScales.h"
#include "backends/hopper/codegen/wgmma/PackedFeed.h"
#include "backends/hopper/codegen/wgmma/Promotion.h"
#include "backends/hopper/codegen/wgmma/TileValues.h"
#include "backends/hopper/codegen/wgmma/Wgmma.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/gpu/FactorReader.h"
#include "compiler/ir/Quantization.h"
#include "compiler/ir/ValueSet.h"

#include <bit>

using namespace mlir;

namespace tercet::hopper {
namespace {

using gpu::LinearMap;

constexpr int64_t kWarps = 16, kThreads = kWarps * gpu::kWarp;
/// A warp has so many bytes of A under way at once.
constexpr int64_t kBytesInFlight = 4096;
/// Warps leave their sums in shared memory for so many strips, and then wait.
constexpr Threshold kStripsInRound{"strips in a round", 8, 1};

class PackedMatvec final : public gpu::Matvec {
public:
  PackedMatvec(HopperLauncher &launcher, const Tiling &given)
      : Matvec({kThreads, /*residents=*/1, kRowsPerWarp,
                kStripsInRound.usual * kWarps * kRowsPerWarp * 4,
                given.matmul.sum},
               given.matmul.count(kA)),
        launcher(launcher), b(launcher.b), matmul(given.matmul),
        arithmetic(given.arithmetic),
        tiling(matmul, arithmetic, given.rows, given.columns, launcher.options),
        perWord(32 / arithmetic.getBits()),
        vector(launcher, matmul, kB, perWord, /*isAlongK=*/true),
        distribution(distribute()), scalar(b, 1), column(b, 0), inQuad(b, 0),
        stages(llvm::divideCeilSigned(vector.depth.getConstant().value(),
                                      tiling.depth)) {
    int64_t most =
        std::max<int64_t>(kBytesInFlight * tiling.rows / kRowsPerWarp /
                              tiling.feeds[kA].countBytes(),
                          1);
    slices = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(stages / most, 1, kWarps)));
    int64_t each = llvm::divideCeilSigned(stages, slices);
    unrolled = llvm::divideCeilSigned(each, llvm::divideCeilSigned(each, most));
    requestPackings(launcher, tiling);
  }

  void launchForEachLine() {
    Index lines = matmul.count(kB);
    Index each =
        (launcher.countMultiprocessors() / lines.max(1)).max(1).min(strips);
    launcher.launch("matvec", {lines * each, {b, kThreads}, kThreads}, [&] {
      column = launcher.getBlock() / each;
      Index share = launcher.getBlock() % each;
      emit(share * strips / each, (share + 1) * strips / each);
    });
  }

  void emit(Index firstStrip, Index endStrip) override {
    origin = matmul.moveTo(matmul.getOrigin(Index(b, 0)),
                           matmul.sides[kB].ownLoops, column);
    if (matmul.groups)
      origin[matmul.groups->loop] = matmul.getChoice(origin, column);
    int64_t round = kStripsInRound.get(b.getContext());
    TensorView sums = TensorView::getDense(
        b, launcher.getShared(0, matmul.sum, round * slices * kRowsPerWarp),
        matmul.sum, {{b, round}, {b, slices}, {b, kRowsPerWarp}});
    Index thread = launcher.getThread(),
          warp = toIndex(b, broadcastInWarp(b, getThreadId(b) >> 5) &
                                (kWarps - 1));
    forRange(b, firstStrip, endStrip, round, [&](Index first) {
      Index count = (endStrip - first).min(round);
      forRange(b, warp / slices, count, kWarps / slices, [&](Index strip) {
        Values totals = sumSlice((first + strip) * kRowsPerWarp, warp % slices);
        when(b, (thread % 4).equals(0), [&] {
          for (int64_t half : {0, 1})
            scalar.store(
                sums,
                scalar.getAddress(sums, {strip, warp % slices, getRow(half)}),
                totals[half]);
        });
      });
      launcher.synchronize();
      Index line = first * kRowsPerWarp + thread;
      when(b, both(b, thread < count * kRowsPerWarp, line < matmul.count(kA)),
           [&] { finish(sums, line); });
      launcher.synchronize();
    });
  }

private:
  /// Where no scale divides a stage, its k may come in any order. A thread then
  /// takes 16 bytes that lie together.
  Distribution distribute() const {
    constexpr size_t kLaneBits = 5;
    Distribution usual = tiling.getOperandDistribution();
    if (tiling.hasRegisterOperand() || arithmetic.promotion != 0)
      return {usual.places, usual.threads.slice(0, kLaneBits)};
    return {LinearMap::strided(perWord, 1)
                .then(LinearMap::strided(2, 8 * tiling.depth))
                .then(LinearMap::strided(4, perWord))
                .then(LinearMap::strided(2, 16 * perWord)),
            LinearMap::strided(4, 4 * perWord)
                .then(LinearMap::strided(8, tiling.depth))};
  }

  /// One of this thread's two, within a strip.
  Index getRow(int64_t half) const {
    return launcher.getThread() % gpu::kWarp / 4 + half * 8;
  }
  gpu::Point locate(Index line, Index k) const {
    return matmul.moveTo(matmul.moveTo(origin, matmul.sides[kA].ownLoops, line),
                         matmul.k, k);
  }

  /// Starts the loads of a stage of the strip from `line`.
  TileValues load(TileValues values, Index line, Index stage) {
    for (const Feed &feed : tiling.feeds) {
      if (feed.side != kA)
        continue;
      Bits slot =
          evaluate(feed.slots, toInt32(b, line % tiling.rows * tiling.depth));
      Index offset =
          PackedFeed(matmul, feed).locate(origin, line / tiling.rows, stage) +
          toIndex(b, slot) * feed.bits / 8;
      Value memref = launcher.scope.getView(feed.input->get()).memref;
      values.read(feed.input, getGlobalAddress(b, memref) + toWord(b, offset),
                  feed.bits, feed.slots);
    }
    return values;
  }

  /// All columns of the product get the one line of B.
  Value readWord(Index stage, int64_t place) {
    Index k = stage * tiling.depth + distribution.places(place) +
              inQuad * distribution.threads(1);
    return vector.read(arithmetic.sides[kB].operand, origin, column, k,
                       b.getI32Type(), [&](ValueRange run) {
                         Bits word = toInt32(b, 0);
                         for (auto [i, value] : llvm::enumerate(run))
                           word = Bits(b, value).resize(32)
                                      << i * arithmetic.getBits() |
                                  Value(word);
                         return Values{word};
                       })[0];
  }

  Values multiply(Value tile, Index stage, int64_t step, ValueRange sums) {
    Value limit;
    if (arithmetic.sides[kA].needsMask &&
        !vector.depth.isMultipleOf(tiling.depth))
      limit =
          toInt32(b, (vector.depth - stage * tiling.depth).min(tiling.depth));
    int64_t first = step * 4 * perWord;
    Value fragment = b.create<FragmentOp>(VectorType::get(4, b.getI32Type()),
                                          tile, first, limit);
    Values operands = getElements(b, fragment);
    operands.append(
        {readWord(stage, first), readWord(stage, first + 2 * perWord)});
    llvm::append_range(operands, sums);
    const char *sum = sums[0].getType().isF32() ? "f32" : "s32";
    return emitPtx(
        b,
        llvm::formatv("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {4}, "
                      "{5}, {6}, {7};",
                      arithmetic.getStepDepth(), sum,
                      spellOperand(arithmetic.sides[kA].type),
                      spellOperand(arithmetic.sides[kB].type),
                      listOperands(0, 4), listOperands(4, 4),
                      listOperands(8, 2), listOperands(10, 4)),
        operands, sums.getTypes());
  }

  Values startSums() {
    return Values(4, makeZeros(b, arithmetic.sides[kA].type.isInteger()
                                      ? Type(b.getI32Type())
                                      : b.getF32Type()));
  }

  bool mayBeExtreme(int side) const {
    return arithmetic.sides[side].scale &&
           mayHaveExtremeScale(matmul.sides[side]);
  }
  /// `finish` takes a NaN for the sign of that.
  Value spoilIfExtreme(int side, Value scale) {
    if (!mayBeExtreme(side))
      return scale;
    return b.create<arith::SelectOp>(
        isExtremeScale(b, scale),
        b.create<arith::ConstantOp>(b.getF32FloatAttr(NAN)), scale);
  }

  /// Those of this thread's rows, for the block from `k` of a stage.
  std::array<Values, 2> getScales(TileValues &values, Index stage, int64_t k) {
    std::array<Values, 2> scales;
    if (const Arithmetic::Side &side = arithmetic.sides[kA]; side.isPromoted)
      for (int64_t row : {0, 8})
        scales[kA].push_back(
            spoilIfExtreme(kA, values.extract(values.get(side.scale), row, k)));
    if (const Arithmetic::Side &side = arithmetic.sides[kB]; side.isPromoted) {
      Index at = stage * tiling.depth + k;
      Value scale = matmul.evaluate(
          scalar, side.scale, locate(Index(b, 0), at.min(vector.depth - 1)));
      scales[kB].assign(2, spoilIfExtreme(kB, scale));
    }
    return scales;
  }

  /// The sums are as `mma.sync` has them, or else two totals.
  Values addStage(TileValues &values, Index stage, Values sums) {
    Value tile = values.get(arithmetic.sides[kA].operand);
    int64_t depth = arithmetic.getStepDepth();
    if (arithmetic.promotion == 0) {
      for (int64_t step = 0; step < Arithmetic::kSteps; ++step)
        sums = multiply(tile, stage, step, sums);
      return sums;
    }
    // Here, outside the branches that share it.
    if (arithmetic.sides[kA].isPromoted)
      values.get(arithmetic.sides[kA].scale);
    for (int64_t k = 0; k < tiling.depth; k += arithmetic.promotion) {
      Values parts = startSums();
      for (int64_t at = k; at < k + arithmetic.promotion; at += depth)
        parts = multiply(tile, stage, at / depth, parts);
      sums = branch(
          b, stage * tiling.depth + k < vector.depth,
          ValueRange(sums).getTypes(),
          [&] {
            return promoteSums(b, arithmetic, matmul.sum, {parts[0], parts[2]},
                               sums, getScales(values, stage, k));
          },
          [&] { return sums; });
    }
    return sums;
  }

  /// For this thread's two rows, over every `slices`th stage.
  Values sumSlice(Index line, Index slice) {
    // Read anew, or B's addresses would all be kept from strip to strip.
    Bits thread(b, emitPtx(b, "mov.u32 $0, %tid.x;", {}, b.getI32Type())[0]);
    inQuad = toIndex(b, thread) % 4;
    TileValues values(b, tiling, origin, kA, distribution);
    for (OpOperand *input : tiling.rowValues) {
      Values ofRows;
      for (int64_t half : {0, 1})
        ofRows.push_back(
            launcher.scope
                .read(scalar, *input,
                      locate((line + getRow(half)).min(matmul.count(kA) - 1),
                             Index(b, 0)))
                .value);
      values.assemble(input, ofRows);
    }
    bool promotes = arithmetic.promotion != 0;
    Values totals =
        forRange(b, slice, stages, slices * unrolled,
                 promotes ? Values(2, makeZeros(b, matmul.sum)) : startSums(),
                 [&](Index first, ValueRange before) {
                   SmallVector<TileValues, 0> loaded;
                   for (int64_t i = 0; i < unrolled; ++i) {
                     Index stage = first + i * slices;
                     loaded.push_back(load(
                         values, line, stage.onlyIf(stage < stages, first)));
                   }
                   Values sums(before);
                   for (int64_t i = 0; i < unrolled; ++i) {
                     Index stage = first + i * slices;
                     sums = branch(
                         b,
                         stages % (slices * unrolled) == 0 ? flag(b, true)
                                                           : stage < stages,
                         before.getTypes(),
                         [&] { return addStage(loaded[i], stage, sums); },
                         [&] { return sums; });
                   }
                   return sums;
                 });
    if (promotes)
      return totals;
    return {convertExactly(b, {totals[0]}, matmul.sum),
            convertExactly(b, {totals[2]}, matmul.sum)};
  }

  void finish(const TensorView &sums, Index line) {
    Index thread = launcher.getThread();
    auto read = [&](int64_t slice) {
      return scalar
          .load(sums,
                scalar.getAddress(sums, {thread / kRowsPerWarp, Index(b, slice),
                                         thread % kRowsPerWarp}))
          .value;
    };
    Value total = read(0);
    for (int64_t slice = 1; slice < slices; ++slice)
      total = matmul.add(scalar, total, read(slice));
    gpu::Point point = locate(line, Index(b, 0));
    Value isInDoubt = flag(b, false);
    for (int side : {kA, kB})
      if (mayBeExtreme(side))
        isInDoubt = either(
            b, isInDoubt,
            arithmetic.sides[side].isPromoted
                ? b.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, total,
                                          total)
                : isExtremeScale(
                      b, matmul.evaluate(scalar, arithmetic.sides[side].scale,
                                         point)));
    gpu::ifElse(
        b, isInDoubt,
        [&] { computeTermByTerm(b, tiling, Index(b, 0), {line, column}); },
        [&] {
          matmul.finish(scalar, point,
                        scaleTotals(scalar, matmul, arithmetic, point, total));
        });
  }

  HopperLauncher &launcher;
  Builder &b;
  gpu::Matmul matmul;
  Arithmetic arithmetic;
  Tiling tiling;
  /// Elements of an operand.
  int64_t perWord;
  gpu::FactorReader vector;
  Distribution distribution;
  LaneBuilder scalar;
  /// The line of B.
  Index column;
  /// Which of the four threads that share a row this is.
  Index inQuad;
  gpu::Point origin;
  int64_t stages;
  /// So many warps divide the stages of a strip, and each loads so many at
  /// once.
  int64_t slices = 1, unrolled = 1;
};

} // namespace

bool suitsPackedMatvec(const HopperLauncher &launcher, const Tiling &tiling) {
  const gpu::Matmul &matmul = tiling.matmul;
  // `mma.sync` would emulate fp8.
  Type type = tiling.arithmetic.sides[kA].type;
  return launcher.options.isEnabled(kMatvec) && !launcher.canFail() &&
         matmul.batch.empty() &&
         (type.isInteger() || tiling.arithmetic.getBits() > 8) &&
         llvm::all_of(tiling.feeds,
                      [](const Feed &feed) {
                        return feed.isPacked == (feed.side == kA);
                      }) &&
         matmul.count(matmul.k).getConstant() <= kTensorCoreChunk.usual;
}

std::unique_ptr<gpu::Matvec> createPackedMatvec(HopperLauncher &launcher,
                                                const Tiling &tiling) {
  return std::make_unique<PackedMatvec>(launcher, tiling);
}

void launchPackedMatvecs(HopperLauncher &launcher, const Tiling &tiling) {
  PackedMatvec(launcher, tiling).launchForEachLine();
}

} // namespace tercet::hopper
