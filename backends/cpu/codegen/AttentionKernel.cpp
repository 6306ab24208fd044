// for each unit of this task      some bands of one matrix, or a part of its
// keys
//   pack the keys and the values, if there are many rows
//   for each band of rows         a few strips
//     for each block of keys      all of them, unless the softmax is online
//       leave out those that the mask hides
//       multiply by the keys, run the epilogue and the softmax, in L1 and L2
//       multiply by the values, and merge that with the blocks before
//     run the output's epilogue
// in one more task, merge the parts of the keys
//
// Only a band of the scores ever exists, so attention takes memory that grows
// with the sequence and not with its square. Bands, blocks and parts depend on
// the sizes alone, so threads change no bit.

#include "backends/cpu/codegen/AttentionKernel.h"

#include "backends/cpu/codegen/LiveKeys.h"
#include "backends/cpu/codegen/RowStages.h"
#include "compiler/codegen/LongSums.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr Threshold kStripsInBand{"strips in a band", 8, 1};
constexpr Threshold kBlockKeys{"keys in a block", 512, kBlockSide};
/// With no more rows than this there is one band, and B is not kept packed.
constexpr Threshold kFewRows{"few queries", 16, 2};
/// Few rows divide their keys into parts of at least so many, until there are
/// `kEnoughParts` in all.
constexpr Threshold kLeastPart{"keys in a part", 256, kBlockSide};
constexpr int64_t kEnoughParts = 64;
/// Enough to repay packing the Bs once more.
constexpr Threshold kLeastBands{"bands in a run", 8, 1};
constexpr int64_t kUnitsPerThread = 8;

/// How many of the last loops over rows meet the same B, as the queries of
/// several heads may.
size_t countSharing(const AttentionProduct &product) {
  auto isShared = [&](unsigned loop) {
    return llvm::is_contained(product.a.ownLoops, loop);
  };
  auto backward = llvm::reverse(product.rows);
  return llvm::find_if_not(backward, isShared) - backward.begin();
}

Matmul describe(Stage stage, const AttentionProduct &product, size_t sharing) {
  return {.stage = stage,
          .a = product.a,
          .b = product.b,
          .batch = llvm::to_vector(ArrayRef(product.rows).drop_back(sharing)),
          .m = llvm::to_vector(ArrayRef(product.rows).take_back(sharing)),
          .n = product.n,
          .k = {product.k}};
}

class AttentionKernel {
public:
  AttentionKernel(Task &task, const AttentionPlan &plan, const Target &target)
      : task(task), b(task.b), plan(plan),
        first(task, plan.products[0], target, plan.products[0].n),
        second(task, plan.products[1], target, plan.products[1].k[0]),
        matrices(first.count(first.matmul.batch)),
        hasManyRows(Index(b, kFewRows.get(b.getContext())) < first.m),
        takesPairs(both(b, hasManyRows,
                        both(b, Pairs::areWorthwhile(first),
                             Pairs::areWorthwhile(second)))),
        granule(std::max(first.columns, kBlockSide)), height(chooseHeight()),
        blockKeys(plan.isOnline ? first.n.min(std::max(
                                      kBlockKeys.get(b.getContext()), granule))
                                : first.n),
        partKeys(choosePartKeys()), parts(first.n.ceilDiv(partKeys).max(1)),
        readsAInPlace(
            first.matmul.a.isPlain() && first.matmul.m.size() == 1 &&
            first.getStride(first.matmul.a, first.matmul.k[0]).is(1)) {
    if (!plan.splitsKeys)
      parts = Index(b, 1);
    if (!plan.isOnline)
      partKeys = first.n;
  }

  SmallVector<Microkernel> emit(int64_t width) {
    allocate(width);
    // The exponential and the passes around it.
    constexpr int64_t kSoftmaxWork = 48;
    Index work = matrices * first.m.roundUp(Microkernel::kRows) *
                 (first.k * first.n + second.k * second.n +
                  (written ? written->workPerRow : first.n * kSoftmaxWork));
    auto shareOf = [&](Index units) { return units.ceilDiv(matrices.max(1)); };
    Index bands = first.m.ceilDiv(height);
    Index runs = shareOf(task.countTasks(work, kUnitsPerThread))
                     .min(shareOf(task.threads)
                              .max(bands / kLeastBands.get(b.getContext())))
                     .min(bands)
                     .max(1);
    // One of the two is 1.
    Index perMatrix = runs * parts;
    Index units =
        Index(b, 0).onlyIf(bands.min(second.n).equals(0), matrices * perMatrix);
    auto [begin, end] =
        task.share(units, task.countTasks(work, 4 * kUnitsPerThread));
    forRange(b, begin, end.min(units), 1, [&](Index unit) {
      Index matrix = unit / perMatrix, within = unit % perMatrix;
      when(
          b,
          both(b, hasManyRows, either(b, unit.equals(begin), within.equals(0))),
          [&] { packAll(matrix); });
      // Runs take turns, since later bands have more keys under a causal mask.
      forRange(b, within / parts * height, first.m, runs * height,
               [&](Index row) {
                 emitBand(matrix, {row, (row + height).min(first.m)},
                          within % parts);
               });
    });
    if (shared)
      task.addFinishingTask(Index(b, 1) < parts, [&] { mergeParts(); });

    SmallVector<Microkernel> called = first.listMicrokernels();
    called.append(second.listMicrokernels());
    return called;
  }

private:
  Index chooseHeight() {
    Index most(b, Microkernel::kRows * kStripsInBand.get(b.getContext()));
    Index even = first.m.ceilDiv(first.m.ceilDiv(most).max(1));
    return even
        .roundUp(Index(b, kBlockSide).onlyIf(takesPairs, Microkernel::kRows))
        .onlyIf(hasManyRows, first.m.max(1));
  }

  Index choosePartKeys() {
    Index count = (first.n / kLeastPart.get(b.getContext()))
                      .min(Index(b, kEnoughParts).ceilDiv(matrices.max(1)))
                      .max(1);
    Value splits = both(b, flag(b, plan.splitsKeys), negate(b, hasManyRows));
    return first.n.max(1).ceilDiv(count.onlyIf(splits, 1)).roundUp(granule);
  }

  void allocate(int64_t width) {
    // A row that is passed on takes the place of the sums that it came from.
    first.allocate(hasManyRows, takesPairs, height, blockKeys, first.k,
                   plan.plain ? blockKeys : second.k);
    second.allocate(hasManyRows, takesPairs, height, second.n,
                    plan.plain ? blockKeys : second.k, second.n);
    if (!readsAInPlace)
      packedA = task.allocateScratch(first.sum, height * first.k);
    if (!plan.plain)
      return prepareWritten(width);
    softmax.emplace(*plan.plain, plan.isOnline, second, height);
    if (plan.mask && !matchPattern(hasManyRows, m_Zero()))
      liveKeys.emplace(*plan.mask, first, height, granule);
    if (plan.isOnline)
      records =
          task.allocateScratch(first.sum, height * softmax->getRecordSize());
    if (!parts.is(1))
      shared = task.allocateShared(
          first.sum, (matrices * parts * first.m * softmax->getRecordSize())
                         .onlyIf(Index(b, 1) < parts, 0));
  }

  void prepareWritten(int64_t width) {
    if (second.matmul.a.isPlain()) {
      TensorView &passed = getPassed();
      passed.memref = first.getSums().memref;
      std::fill(passed.strides.begin(), passed.strides.end() - 1, Index(b, 0));
    }
    written.emplace(task, plan.softmax.stages,
                    first.matmul.batch.size() + first.matmul.m.size(), width);
    written->keepRow(first.stage.getLast()->getResult(0));
  }

  TensorView &getPassed() {
    return task.scope.getView(second.matmul.a.operand->get());
  }

  /// With few keys, looking for dead ones costs more than it can save.
  Value getSkips() { return both(b, hasManyRows, Index(b, granule) < first.n); }

  void packAll(Index matrix) {
    first.packAll(first.getOrigin(matrix));
    second.packAll(second.getOrigin(matrix));
    if (liveKeys)
      when(b, getSkips(), [&] { liveKeys->startMatrix(second); });
  }

  /// Computes a row of a product's A into `to`.
  static void copyRow(BandProduct &product, const Point &row,
                      const TensorView &to) {
    product.copyRun(row, {Index(product.b, 0), product.k}, to, product.lanes,
                    [&](const LaneBuilder &all, const Point &point) {
                      return product.evaluate(all, product.matmul.a.value,
                                              point);
                    });
  }

  Rows readQueries(const Scores &scores) {
    const Matmul &matmul = first.matmul;
    if (readsAInPlace)
      return {first.getView(matmul.a).memref,
              first.getOffset(matmul.a, scores.getRow(Index(b, 0))),
              first.getStride(matmul.a, matmul.m[0])};
    Rows queries{packedA, Index(b, 0), first.k};
    forRange(b, 0, scores.band.getSize(), 1, [&](Index row) {
      copyRow(first, scores.getRow(row), queries.getRow(b, row, first.k));
    });
    return queries;
  }

  void emitBand(Index matrix, Range band, Index part) {
    Scores scores{first, first.getOrigin(matrix), band,
                  plan.mask && plan.mask->keyTests ? &*plan.mask->keyTests
                                                   : nullptr};
    Point target = second.getOrigin(matrix);
    Rows queries = readQueries(scores);
    Index rows = band.getSize(), zero(b, 0);
    if (liveKeys)
      when(b, getSkips(), [&] { liveKeys->startBand(scores, queries); });
    auto attend = [&](Range keys) {
      first.multiply(scores.origin, queries, rows, keys, {zero, first.k});
      softmax ? softmax->normalize(scores, keys) : runAsWritten(scores, target);
      second.multiply(target, first.getSums(), rows, {zero, second.n},
                      softmax ? keys : Range{zero, second.k});
    };
    if (!softmax || !plan.isOnline) {
      // A row with no live key still has to give its NaN.
      Range keys = trim(scores, {zero, first.n});
      attend(liveKeys ? Range{keys.begin,
                              keys.end.max((keys.begin + granule).min(first.n))}
                      : keys);
      return second.finish(target, band, {zero, second.panels},
                           second.viewSums(zero));
    }

    Rows totals{records, zero, softmax->getRecordSize()};
    Index end = ((part + 1) * partKeys).min(first.n);
    softmax->clear(totals, rows);
    forRange(b, part * partKeys, end, blockKeys.max(1), [&](Index key) {
      Range keys = trim(scores, {key, (key + blockKeys).min(end)});
      when(b, keys.begin < keys.end, [&] {
        attend(keys);
        softmax->mergeBlock(totals, rows);
      });
    });
    when(b, parts.equals(1), [&] { finish(*softmax, target, band, totals); });
    if (shared)
      when(b, Index(b, 1) < parts, [&] {
        softmax->clear(getPart(*softmax, matrix, part), rows);
        softmax->mergeRecords(getPart(*softmax, matrix, part), totals, rows);
      });
  }

  Range trim(const Scores &scores, Range block) {
    if (!liveKeys)
      return block;
    Type index = b.getIndexType();
    auto list = [](Range range) { return Values{range.begin, range.end}; };
    Values ends = branch(
        b, getSkips(), {index, index},
        [&] { return list(liveKeys->trim(scores, block)); },
        [&] { return list(block); });
    return {Index(b, ends[0]), Index(b, ends[1])};
  }

  void runAsWritten(const Scores &scores, const Point &target) {
    forRange(b, 0, scores.band.getSize(), 1, [&](Index place) {
      Index row = scores.band.begin + place;
      first.finish(scores.origin, {row, row + 1}, {Index(b, 0), first.panels},
                   first.viewSums(place));
      SmallVector<Index> indices;
      Point point = scores.getRow(place);
      for (unsigned loop :
           llvm::concat<const unsigned>(first.matmul.batch, first.matmul.m))
        indices.emplace_back(b, point[loop].value);
      if (second.matmul.a.isPlain())
        getPassed().offset = place * first.stride;
      written.value().emit(indices);
      if (!second.matmul.a.isPlain())
        copyRow(second, second.at(target, second.matmul.m, row),
                first.getSums().getRow(b, place, second.k));
    });
  }

  Rows getPart(const BlockSoftmax &online, Index matrix, Index part) {
    return {shared, (matrix * parts + part) * first.m * online.getRecordSize(),
            online.getRecordSize()};
  }

  void finish(BlockSoftmax &online, const Point &target, Range band,
              const Rows &totals) {
    online.complete(totals, band.getSize());
    TensorView view = TensorView::getDense(b, totals.memref, second.sum,
                                           {second.m, totals.step});
    view.offset = totals.first;
    second.finish(target, band, {Index(b, 0), second.panels}, view);
  }

  void mergeParts() {
    BlockSoftmax &online = softmax.value();
    forRange(b, 0, matrices, 1, [&](Index matrix) {
      Rows totals = getPart(online, matrix, Index(b, 0));
      forRange(b, 1, parts, 1, [&](Index part) {
        online.mergeRecords(totals, getPart(online, matrix, part), first.m);
      });
      finish(online, second.getOrigin(matrix), {Index(b, 0), first.m}, totals);
    });
  }

  Task &task;
  Builder &b;
  const AttentionPlan &plan;
  BandProduct first;
  BandProduct second;
  Index matrices;
  Value hasManyRows;
  Value takesPairs;
  /// Ranges of keys start at multiples of this.
  int64_t granule;
  /// The most rows in a band, and the most keys in a block and in a part.
  Index height;
  Index blockKeys;
  Index partKeys;
  Index parts;
  bool readsAInPlace;
  Value packedA;
  /// One of these two runs the softmax.
  std::optional<RowStages> written;
  std::optional<BlockSoftmax> softmax;
  std::optional<LiveKeys> liveKeys;
  /// For an online softmax: the band's records, and those of every part.
  Value records;
  Value shared;
};

} // namespace

std::array<Matmul, 2> getProducts(const Attention &attention) {
  size_t sharing = std::min(countSharing(attention.scoreProduct),
                            countSharing(attention.outputProduct));
  return {
      describe(attention.scores.stages[0], attention.scoreProduct, sharing),
      describe(attention.output.stages[0], attention.outputProduct, sharing)};
}

Matmul::Unit findAttentionUnit(const std::array<Matmul, 2> &products,
                               const Target &target,
                               const CompileOptions &options) {
  Matmul::Unit unit = products[0].findUnit(target, options);
  return unit == products[1].findUnit(target, options) ? unit
                                                       : Matmul::Unit::Vectors;
}

AttentionPlan AttentionPlan::configure(const Attention &attention,
                                       const Target &target,
                                       const CompileOptions &options,
                                       const ConfigurationReader &reader) {
  AttentionPlan plan{getProducts(attention), attention.softmax};
  auto &[scores, output] = plan.products;
  scores.columns =
      reader.getNumber("score-columns", scores.listColumns(target));
  output.columns =
      reader.getNumber("output-columns", output.listColumns(target));
  scores.configureUnit(findAttentionUnit(plan.products, target, options),
                       reader);
  output.unit = scores.unit;
  scores.roundsToBf16 = output.roundsToBf16 = options.allowBf16;
  scores.prefetches = output.prefetches = options.isEnabled(kPrefetching);
  plan.width = reader.getNumber("width", {target.vectorBytes / 4, 1});

  std::optional<PlainSoftmax> plain = PlainSoftmax::match(attention);
  SmallVector<StringRef> ways = {"written"};
  if (plain && plan.width > 1)
    ways.push_back("rows");
  if (plain && plan.width > 1 && plain->isUnrounded)
    ways.push_back("online");
  StringRef way = reader.getWord("softmax", ways);
  if (way == "written")
    return plan;
  plan.plain = plain;
  plan.isOnline = way == "online";
  plan.splitsKeys = plan.isOnline && reader.getNumber("splits", {0, 1}) != 0;
  if (std::optional<ScoreMask> mask = ScoreMask::match(attention);
      mask && reader.getNumber("skips", {0, 1}) != 0)
    plan.mask = mask;
  return plan;
}

SmallVector<Microkernel> emitAttentionKernel(Task &task,
                                             const AttentionPlan &plan,
                                             const Target &target) {
  return AttentionKernel(task, plan, target).emit(plan.width);
}

} // namespace tercet::cpu
