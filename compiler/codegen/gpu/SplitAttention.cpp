// a block for each split of the keys, and each band of rows that share them
//   for each tile of keys
//     multiply, and find the tile's shares of the split's softmax so far
//     add their product with the values
// the last of a band's blocks to end
//   weight each split as the program would a key with its greatest score
//
// A split's result is always an average of values, and so overflows no sooner
// than the program's.

#include "compiler/codegen/gpu/SplitAttention.h"

#include "compiler/codegen/gpu/AttentionKernel.h"
#include "compiler/codegen/gpu/AttentionRows.h"
#include "compiler/codegen/gpu/FactorReader.h"
#include "compiler/codegen/gpu/ThinKernel.h"
#include "compiler/codegen/gpu/TileKernel.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::gpu {
namespace {

constexpr int64_t kThreads = 256, kKeys = 64, kMostHeadSize = 256;
/// So many threads share a key, and read neighbouring runs of it.
constexpr int64_t kTeam = kThreads / kKeys, kRun = 8;
constexpr int64_t kMostRows = 8;
constexpr Threshold kMostSplits{"splits of the keys", 32, 1};
constexpr Threshold kGranule{"keys in a split", kKeys, 1};
/// A split's record for a row has its averages, and then these.
enum Statistic : uint8_t { kGreatest, kSum, kStatistics };

// Shared memory is these tables of f32, within the 16 KiB of any GPU.
constexpr int64_t kQueryWords = 1024, kPartWords = kThreads * kRun;
constexpr int64_t kPartsStart = kQueryWords,
                  kScoresStart = kPartsStart + kPartWords,
                  kStateStart = kScoresStart + kMostRows * kKeys;
/// For each row, its statistics, the share that the last tile has left to those
/// before, and what that tile's exponentials are multiplied by.
enum State : uint8_t { kKept = kStatistics, kInverse, kStates };
constexpr int64_t kSharedWords = kStateStart + kMostRows * kStates;
static_assert(kMostRows * kMostSplits.usual <= kThreads);

class SplitAttention {
public:
  SplitAttention(Launcher &launcher, const Attention &attention)
      : launcher(launcher), b(launcher.b), scope(launcher.scope), scalar(b, 1),
        attention(attention), softmax(matchSoftmax(attention).value()),
        layout(launcher, attention), first(layout.first), second(layout.second),
        keys(launcher, first, 1, kRun, /*isAlongK=*/true),
        values(launcher, second, 1, kRun, /*isAlongK=*/false),
        depth(keys.depth.getConstant().value()),
        width(values.lines.getConstant().value()),
        band(std::min(
            {layout.countKnownRows(), kMostRows, kQueryWords / depth})),
        length(b, 0), splits(b, 0), matrix(b, 0), firstRow(b, 0), thread(b, 0) {
  }

  void emit() {
    constexpr int64_t kBlocksToFillMultiprocessor = 2;
    Index bands = layout.countRows().ceilDiv(band);
    Index most =
        (launcher.countMultiprocessors() * kBlocksToFillMultiprocessor)
            .ceilDiv((layout.countMatrices() * bands).max(1))
            .min(kMostSplits.get(b.getContext()))
            .onlyIf(layout.countMatrices() * bands <= abi::kCounters, 1);
    length =
        keys.lines.ceilDiv(most).max(1).roundUp(kGranule.get(b.getContext()));
    splits = keys.lines.ceilDiv(length);
    // Its size does not follow the keys, so that it moves no other buffer.
    SmallVector<Index> shape = {layout.countMatrices(), layout.countRows(),
                                most, Index(b, width + kStatistics)};
    records = TensorView::getDense(
        b,
        launcher.allocateScratch(b.getF32Type(),
                                 countElements(b, shape).max(1)),
        b.getF32Type(), shape);

    auto launch = [&](StringRef name, Index each, auto body) {
      SmallVector<Index> blocks = {layout.countMatrices(), each, bands};
      launcher.launch(
          name, {product(b, blocks), Index(b, kThreads), kThreads}, [&] {
            SmallVector<Index> at = unflatten(launcher.getBlock(), blocks);
            matrix = at[0];
            firstRow = at[2] * band;
            thread = launcher.getThread();
            body(at[1], matrix * bands + at[2]);
          });
    };
    if (!launcher.options.isEnabled(kLastBlock)) {
      launch("split", splits, [&](Index split, Index) { averageSplit(split); });
      return launch("merge", Index(b, 1), [&](Index, Index) { merge(); });
    }
    Value counters = launcher.getCounters();
    // With no keys there is no split, but still a result.
    launch("split", splits.max(1), [&](Index split, Index counter) {
      when(b, split < splits, [&] { averageSplit(split); });
      Value isLast = branch(
          b, splits <= 1, b.getI1Type(),
          [&] {
            launcher.synchronize();
            return Values{flag(b, true)};
          },
          [&] {
            return Values{launcher.isLastBlock(counters, counter, splits,
                                               kSharedWords * 4)};
          })[0];
      when(b, isLast, [&] { merge(); });
    });
  }

private:
  Point getPoint(const Matmul &product, Index row) const {
    return layout.getPoint(product, matrix, row);
  }

  Value load(Index word) { return scalar.load(getShared(), word).value; }
  void store(Index word, Value value) {
    scalar.store(getShared(), word, value);
  }
  TensorView getShared() {
    return TensorView::getDense(
        b, launcher.getShared(0, b.getF32Type(), kSharedWords), b.getF32Type(),
        {});
  }
  Lanes locateInRecord(Index row, Index split, Index word) const {
    return scalar.getAddress(records.value(), {matrix, row, split, word});
  }
  static Index locateState(Index row, int64_t which) {
    return row * kStates + (kStateStart + which);
  }
  /// Divides `count` items among the threads, and then waits for them all.
  void share(int64_t count, function_ref<void(Index)> body) {
    forRange(b, thread, count, kThreads, body);
    launcher.synchronize();
  }

  Value makeFloat(float number) {
    return b.create<arith::ConstantOp>(b.getF32FloatAttr(number));
  }
  Value add(Value x, Value y) { return b.create<arith::AddFOp>(x, y); }
  Value multiply(Value x, Value y) { return b.create<arith::MulFOp>(x, y); }
  Value multiplyAdd(Value x, Value y, Value sum) {
    return launcher.traits.flushesF32 ? add(multiply(x, y), sum)
                                      : b.create<math::FmaOp>(x, y, sum);
  }
  /// `x`, or `other` where that equals `unwanted`.
  Value replace(Value x, float unwanted, float other) {
    return b.create<arith::SelectOp>(
        b.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ, x,
                                makeFloat(unwanted)),
        makeFloat(other), x);
  }
  /// A row may have no key here that is not masked, and yet some elsewhere.
  Value getPower(Value score, Value greatest) {
    return b.create<math::ExpOp>(
        b.create<arith::SubFOp>(score, replace(greatest, -HUGE_VALF, 0)));
  }
  GenericOp getReduction(Statistic which) const {
    return softmax.statistics[which].getDefiningOp<GenericOp>();
  }
  /// Folds `count` words of shared memory into `start`, as the softmax does.
  Value fold(Statistic which, Value start, Index word, Index::Operand count,
             int64_t stride = 1) {
    Operation *combiner = findCombiners(getReduction(which))[0];
    return forRange(b, 0, count, 1, start, [&](Index i, ValueRange so) {
      return Values{
          scalar.apply(combiner, {so[0], load(word + i * stride)})[0].value};
    })[0];
  }

  /// Each thread leaves its part of a key's product with each query.
  void multiplyKeys(Index begin, Index end) {
    Index key = begin + thread / kTeam;
    Point origin = getPoint(first, firstRow);
    Values sums(band, makeFloat(0));
    // Unrolled, so that all of a thread's loads are under way together.
    for (int64_t step = 0; step < depth; step += kTeam * kRun) {
      Index k = thread % kTeam * kRun + step;
      Values run = keys.read(first.sides[1].value, origin,
                             key.onlyIf(key < end, keys.lines), k);
      for (int64_t row = 0; row < band; ++row)
        for (int64_t i = 0; i < kRun; ++i) {
          Value query = load(depth % (kTeam * kRun) == 0
                                 ? k + (row * depth + i)
                                 : (k + i).min(depth - 1) + row * depth);
          if (depth % (kTeam * kRun) != 0)
            query =
                b.create<arith::SelectOp>(k + i < depth, query, makeFloat(0));
          sums[row] = multiplyAdd(query, run[i], sums[row]);
        }
    }
    for (int64_t row = 0; row < band; ++row)
      store(thread + (kPartsStart + row * kThreads), sums[row]);
    launcher.synchronize();
  }

  /// From the parts of its product, as the softmax gets it.
  Value findScore(Index row, Index key, Index parts) {
    Point point = getPoint(first, firstRow + row);
    point[attention.scoreProduct.n] = key;
    return layout.getScore(point,
                           fold(kSum, load(parts), parts + 1, kTeam - 1));
  }

  /// Leaves the tile's exponentials among the scores, and the rows' new states.
  void findShares(Index begin, Index end) {
    Index taken = end - begin;
    share(band * kKeys, [&](Index i) {
      when(b, i % kKeys < taken, [&] {
        store(i + kScoresStart,
              findScore(i / kKeys, begin + i % kKeys, i * kTeam + kPartsStart));
      });
    });
    share(band, [&](Index row) {
      Value before = load(locateState(row, kGreatest));
      Value greatest =
          fold(kGreatest, before, row * kKeys + kScoresStart, taken);
      store(locateState(row, kGreatest), greatest);
      store(locateState(row, kKept),
            multiply(load(locateState(row, kSum)), getPower(before, greatest)));
    });
    share(band * kKeys, [&](Index i) {
      when(b, i % kKeys < taken, [&] {
        store(i + kScoresStart,
              getPower(load(i + kScoresStart),
                       load(locateState(i / kKeys, kGreatest))));
      });
    });
    share(band, [&](Index row) {
      Value kept = load(locateState(row, kKept));
      Value sum = add(
          kept, fold(kSum, makeFloat(0), row * kKeys + kScoresStart, taken));
      Value inverse = b.create<arith::DivFOp>(makeFloat(1), replace(sum, 0, 1));
      store(locateState(row, kSum), sum);
      store(locateState(row, kKept), multiply(kept, inverse));
      store(locateState(row, kInverse), inverse);
    });
  }

  /// The threads are runs of columns, by slices of the keys.
  int64_t countRuns() const {
    return static_cast<int64_t>(
        llvm::PowerOf2Ceil(llvm::divideCeil(width, kRun)));
  }
  int64_t countSlices() const {
    return std::min(kThreads / countRuns(), kKeys);
  }

  Values addValues(Index begin, Index end, ValueRange before) {
    Values sums, inverses;
    for (int64_t row = 0; row < band; ++row) {
      Value kept = load(locateState({b, row}, kKept));
      inverses.push_back(load(locateState({b, row}, kInverse)));
      for (Value sum : before.slice(row * kRun, kRun))
        sums.push_back(multiply(sum, kept));
    }
    Point origin = getPoint(second, firstRow);
    Index slice = thread / countRuns();
    Index taken = (end - begin).onlyIf(slice < countSlices(), 0);
    return forRange(
        b, slice, taken, countSlices(), sums, [&](Index key, ValueRange so) {
          Values run = values.read(second.sides[1].value, origin,
                                   thread % countRuns() * kRun, begin + key);
          Values after;
          for (int64_t row = 0; row < band; ++row) {
            Value weight = multiply(load(key + (kScoresStart + row * kKeys)),
                                    inverses[row]);
            for (Value element : run)
              after.push_back(multiplyAdd(weight, element, so[after.size()]));
          }
          return after;
        });
  }

  /// Adds up the slices, for one row after another.
  void storeRecords(Index split, ValueRange sums) {
    forRange(
        b, 0, (layout.countRows() - firstRow).min(band), 1, [&](Index row) {
          for (int64_t i = 0; i < kRun; ++i)
            store(thread * kRun + (kPartsStart + i),
                  selectAmong(b, sums, row * kRun + i));
          launcher.synchronize();
          share(width + kStatistics, [&](Index word) {
            Value found = branch(
                b, word < width, b.getF32Type(),
                [&] {
                  return Values{fold(kSum, makeFloat(0), word + kPartsStart,
                                     countSlices(), countRuns() * kRun)};
                },
                [&] {
                  return Values{load(locateState(row, 0) + word - width)};
                })[0];
            scalar.store(*records, locateInRecord(firstRow + row, split, word),
                         found);
          });
        });
  }

  void averageSplit(Index split) {
    when(b, thread < band, [&] {
      store(locateState(thread, kGreatest), makeFloat(-HUGE_VALF));
      store(locateState(thread, kSum), makeFloat(0));
    });
    share(band * depth, [&](Index i) {
      store(i,
            first.evaluate(scalar, first.sides[0].value,
                           first.moveTo(getPoint(first, firstRow + i / depth),
                                        first.k, i % depth)));
    });
    Index last = (split * length + length).min(keys.lines);
    storeRecords(split, forRange(b, split * length, last, kKeys,
                                 Values(band * kRun, makeFloat(0)),
                                 [&](Index begin, ValueRange sums) {
                                   Index end = (begin + kKeys).min(last);
                                   multiplyKeys(begin, end);
                                   findShares(begin, end);
                                   return addValues(begin, end, sums);
                                 }));
  }

  /// Leaves the weights among the scores, as [row][split]. Threads take a row's
  /// split each.
  void weighSplits() {
    constexpr int64_t kPitch = kMostSplits.usual;
    Index row = (firstRow + thread / kPitch).min(layout.countRows() - 1),
          split = thread % kPitch;
    Point point = layout.locate(matrix, row);
    point.emplace_back(Index(b, 0));
    auto forSplits = [&](int64_t start, function_ref<Value()> compute) {
      when(b, split < splits, [&] { store(thread + start, compute()); });
      launcher.synchronize();
    };
    auto getOwn = [&](Statistic which) {
      return scalar
          .load(*records, locateInRecord(row, split, {b, width + which}))
          .value;
    };
    auto conclude = [&](Statistic which, int64_t start) {
      GenericOp op = getReduction(which);
      Value statistic =
          fold(which, scope.read(scalar, *op.getDpsInitOperand(0), point).value,
               thread - split + start, splits);
      scope.derive(op.getResult(0), [=](ArrayRef<Lanes>) { return statistic; });
    };
    Value scores = attention.scores.getResult();
    scope.derive(scores, [&](ArrayRef<Lanes>) -> Value {
      Type type = getElementTypeOrSelf(scores);
      return type.isF32() ? load(thread)
                          : b.create<arith::TruncFOp>(type, load(thread));
    });
    for (GenericOp op : softmax.elementwise)
      scope.derive(op.getResult(0), [this, op](ArrayRef<Lanes> indices) {
        return scope.evaluate(scalar, op, locate(op, indices))[0];
      });

    forSplits(0, [&] { return getOwn(kGreatest); });
    conclude(kGreatest, 0);
    forSplits(kPartsStart, [&] {
      KernelScope::Arguments given;
      given[getReduction(kSum).getRegionOutputArgs()[0]] = makeFloat(0);
      return multiply(
          getOwn(kSum),
          scope.evaluate(scalar, getReduction(kSum), point, given)[0].value);
    });
    conclude(kSum, kPartsStart);
    forSplits(kScoresStart, [&] {
      return multiply(
          getOwn(kSum),
          scope.evaluate(scalar, attention.softmax.stages.back().root, point)[0]
              .value);
    });
  }

  void merge() {
    weighSplits();
    Index rows = (layout.countRows() - firstRow).min(band);
    forRange(b, thread, rows * width, kThreads, [&](Index i) {
      Index row = firstRow + i / width, column = i % width;
      Index weights = i / width * kMostSplits.usual + kScoresStart;
      Values sum = forRange(
          b, 0, splits, 1, makeFloat(0), [&](Index split, ValueRange before) {
            Value average =
                scalar.load(*records, locateInRecord(row, split, column)).value;
            return Values{
                multiplyAdd(load(weights + split), average, before[0])};
          });
      Point point = getPoint(second, row);
      point[attention.outputProduct.n] = column;
      second.finish(scalar, point, sum[0]);
    });
  }

  Launcher &launcher;
  Builder &b;
  KernelScope &scope;
  LaneBuilder scalar;
  const Attention &attention;
  OnlineSoftmax softmax;
  AttentionRows layout;
  Matmul &first, &second;
  FactorReader keys, values;
  /// Of a key, and of a value.
  int64_t depth, width;
  /// The rows of a block.
  int64_t band;
  /// Of a split, and how many there are.
  Index length, splits;
  /// [matrix][row][split][word]
  std::optional<TensorView> records;
  Index matrix, firstRow, thread;
};

} // namespace

bool canSplitKeys(Launcher &launcher, const Attention &attention) {
  std::optional<OnlineSoftmax> softmax = matchSoftmax(attention);
  Matmul first = describe(launcher, attention.scores, attention.scoreProduct);
  Matmul second = describe(launcher, attention.output, attention.outputProduct);
  auto fits = [](Index size) {
    int64_t known = size.getConstant().value_or(0);
    return known > 0 && known <= kMostHeadSize;
  };
  return softmax && softmax->isSeparable &&
         attention.outputProduct.a.isPlain() && !launcher.canFail() &&
         fits(first.count(first.k)) && fits(second.count(1));
}

Value hasFewQueries(Launcher &launcher, const Attention &attention) {
  return isThin(describe(launcher, attention.scores, attention.scoreProduct),
                0);
}

void emitSplittingKeys(Launcher &launcher, const Attention &attention) {
  SplitAttention(launcher, attention).emit();
}

} // namespace tercet::gpu
