// a block for each band of a matrix's rows
//   for each pass                      one, for a softmax
//     for each tile of keys
//       multiply, and fold the scores into the rows' statistics
//   for each tile of keys
//     multiply again, and add the product of the shares and the values
//
// Scores are worked out twice so that each share is the one that the program
// wrote, rounding included. A single sweep would have to rescale the results.

#include "compiler/codegen/gpu/AttentionKernel.h"

#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/gpu/FmaKernel.h"
#include "compiler/codegen/gpu/GeneralKernel.h"
#include "compiler/codegen/gpu/OnlineSoftmax.h"
#include "compiler/codegen/gpu/ThinKernel.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::gpu {
namespace {

constexpr int64_t kLanes = TileKernel::kLanes;
constexpr std::array<int64_t, 2> kThreads = {8, 16};
constexpr int64_t kRows = kThreads[0] * kLanes, kKeys = kThreads[1] * kLanes;
/// The threads that divide a row while they find its statistics.
constexpr int64_t kTeam = kThreads[0] * kThreads[1] / kRows;

/// Shared memory has the matmuls' tiles, the scores and the statistics, within
/// the 16 KiB of any GPU.
constexpr int64_t kDepth = 16, kPitch = kKeys + kLanes;
/// The tiles of the queries and of the keys, padded, and then 16 bytes of
/// flags. The output's product has a wider tile only where it has less depth.
constexpr int64_t kScoresStart = kDepth * (kRows + kLanes + kPitch) * 4 + 16;
constexpr int64_t kStatisticsStart = kScoresStart + kRows * kPitch * 4;
constexpr int64_t kMostStatistics = 4;

TensorView getTable(Launcher &launcher, int64_t start, int64_t lines,
                    int64_t pitch) {
  Builder &b = launcher.b;
  return TensorView::getDense(
      b, launcher.getShared(start, b.getF32Type(), lines * pitch),
      b.getF32Type(), {Index(b, lines), Index(b, pitch)});
}

TensorView getScores(Launcher &launcher) {
  return getTable(launcher, kScoresStart, kRows, kPitch);
}

/// Leaves its sums in shared memory.
class ScoreTile final : public FmaKernel {
public:
  ScoreTile(Launcher &launcher, Matmul &matmul)
      : FmaKernel(launcher, matmul, kThreads, {1, 1}, kDepth) {}

private:
  void finishInside(Index row, Index column, Value sums) override {
    LaneBuilder lanes(b, kLanes);
    TensorView scores = getScores(launcher);
    lanes.store(scores,
                lanes.getAddress(
                    scores, {row % kRows,
                             lanes.count(column % kKeys / kLanes * kLanes)}),
                sums);
  }
};

class AttentionKernel {
public:
  AttentionKernel(Launcher &launcher, Matmul &first, const OnlineSoftmax &rows,
                  Matmul &second, int64_t patches)
      : launcher(launcher), b(launcher.b), scope(launcher.scope), scalar(b, 1),
        first(first), rows(rows), scores(launcher, first),
        results(launcher, second, kThreads, {1, patches},
                kDepth / static_cast<int64_t>(llvm::PowerOf2Ceil(patches))),
        matrix(b, 0), firstRow(b, 0) {}

  void emit(function_ref<Value()> isNeeded) {
    SmallVector<Index> blocks = {first.count(first.batch),
                                 first.count(0).ceilDiv(kRows)};
    Index threads(b, kRows * kTeam);
    launcher.launch("recomputing", {product(b, blocks), threads, kRows * kTeam},
                    [&] {
                      when(b, isNeeded ? isNeeded() : flag(b, true),
                           [&] { emitBand(blocks); });
                    });
  }

private:
  void emitBand(ArrayRef<Index> blocks) {
    deriveElements();
    SmallVector<Index> at = unflatten(launcher.getBlock(), blocks);
    matrix = at[0];
    firstRow = at[1] * kRows;
    for (OnlineSoftmax::Pass pass : rows.passes)
      pool(pass, fold(pass));
    results.moveTo(matrix, firstRow, Index(b, 0));
    Values state =
        sweep(results.start(), [&](Index begin, Index end, ValueRange before) {
          return results.accumulate(before, begin, end);
        });
    // For a sum that is in doubt, and so is worked out term by term.
    scope.derive(
        first.shape.stage.root.getResult(0), [&](ArrayRef<Lanes> indices) {
          return computeInOrder(first.shape, scalar,
                                locate(first.shape.stage.root, indices))[0];
        });
    results.conclude(state);
  }

  Value load(const TensorView &table, Index line, Index column) {
    return scalar.load(table, scalar.getAddress(table, {line, column})).value;
  }
  void store(const TensorView &table, Index line, Index column, Value value) {
    scalar.store(table, scalar.getAddress(table, {line, column}), value);
  }

  TensorView getStatistics() {
    return getTable(launcher, kStatisticsStart, kMostStatistics, kRows);
  }
  Index getSlot(Value statistic) {
    return {b,
            llvm::find(rows.statistics, statistic) - rows.statistics.begin()};
  }

  void deriveStatistic(Value statistic) {
    scope.derive(statistic, [this, statistic](ArrayRef<Lanes> indices) {
      return load(getStatistics(), getSlot(statistic),
                  Index(b, indices.back().value) % kRows);
    });
  }

  /// From here on, all that the parts pass on comes from shared memory.
  void deriveElements() {
    Stage stage = first.shape.stage;
    scope.derive(stage.root.getResult(0), [this](ArrayRef<Lanes> indices) {
      Point point = locate(first.shape.stage.root, indices);
      auto getLine = [&](int side) {
        return Index(b, point[first.sides[side].ownLoops[0]].value);
      };
      return first.addStart(
          scalar, point,
          load(getScores(launcher), getLine(0) % kRows, getLine(1) % kKeys));
    });
    SmallVector<GenericOp> ops = rows.elementwise;
    if (stage.epilogue)
      ops.push_back(stage.epilogue);
    for (GenericOp op : ops)
      scope.derive(op.getResult(0), [this, op](ArrayRef<Lanes> indices) {
        return scope.evaluate(scalar, op, locate(op, indices))[0];
      });
    for (Value statistic : rows.statistics)
      deriveStatistic(statistic);
  }

  /// Runs `body` with the scores of each range of keys at hand.
  Values sweep(ValueRange carried,
               function_ref<Values(Index, Index, ValueRange)> body) {
    Index keys = first.count(1);
    return forRange(b, 0, keys, kKeys, carried,
                    [&](Index begin, ValueRange before) {
                      scores.moveTo(matrix, firstRow, begin);
                      scores.conclude(scores.accumulate(
                          scores.start(), Index(b, 0), first.count(first.k)));
                      launcher.synchronize();
                      return body(begin, (begin + kKeys).min(keys), before);
                    });
  }

  /// This thread's row of the band, and its number in that row's team.
  Index getPlace() { return launcher.getThread() / kTeam; }
  Index getMember() { return launcher.getThread() % kTeam; }
  Value hasRow() { return firstRow + getPlace() < first.count(0); }

  Point getRow() {
    Point origin = first.getOrigin(matrix), row;
    for (unsigned loop : first.batch)
      row.push_back(origin[loop]);
    row.emplace_back(firstRow + getPlace());
    return row;
  }

  /// What a running sum's exponents are relative to. It is never -infinity,
  /// which would turn masked keys into NaN before a later one had its say.
  Value getBase(Value maximum) {
    return b.create<arith::MaxNumFOp>(
        maximum, b.create<arith::ConstantOp>(
                     b.getF32FloatAttr(std::numeric_limits<float>::lowest())));
  }
  Value rebase(Value sum, Value from, Value to) {
    return b.create<arith::MulFOp>(
        sum, b.create<math::ExpOp>(b.create<arith::SubFOp>(from, to)));
  }

  /// Folds this thread's keys of one tile into `start`.
  Value foldTile(GenericOp op, Index begin, Index end, Value start) {
    Point row = getRow();
    return forRange(b, begin + getMember(), end.onlyIf(hasRow(), 0), kTeam,
                    start, [&](Index key, ValueRange so) {
                      Point point = row;
                      point.emplace_back(key);
                      KernelScope::Arguments given;
                      given[op.getRegionOutputArgs()[0]] = so[0];
                      return Values{
                          scope.evaluate(scalar, op, point, given)[0].value};
                    })[0];
  }

  /// A thread's keys of a tile are one chunk of a sum.
  Values addTile(GenericOp op, Index begin, Index end, CompensatedSum sum) {
    sum.rest = foldTile(op, begin, end, sum.rest);
    sum = sum.carry(b);
    return {sum.total, sum.rest};
  }

  /// Each thread's part of the pass's statistics.
  Values fold(OnlineSoftmax::Pass pass) {
    GenericOp op = pass.reduction;
    Operation *combiner = findCombiners(op)[0];
    Value neutral = b.create<arith::ConstantOp>(getNeutralElement(combiner));
    if (pass.normalizer)
      return foldSoftmax(pass, neutral);
    if (!isa<arith::AddFOp>(combiner))
      return sweep(neutral, [&](Index begin, Index end, ValueRange before) {
        return Values{foldTile(op, begin, end, before[0])};
      });
    Values sum = sweep({neutral, neutral},
                       [&](Index begin, Index end, ValueRange before) {
                         return addTile(op, begin, end, {before[0], before[1]});
                       });
    return {b.create<arith::AddFOp>(sum[0], sum[1])};
  }

  /// Gives the maximum, and the sum of exponentials relative to it.
  Values foldSoftmax(OnlineSoftmax::Pass pass, Value least) {
    Value empty = makeEmptySum(b, b.getF32Type());
    Value statistic = pass.reduction.getResult(0);
    Values folded = sweep({empty, empty, least}, [&](Index begin, Index end,
                                                     ValueRange before) {
      Value maximum = foldTile(pass.reduction, begin, end, before[2]);
      Value from = getBase(before[2]), to = getBase(maximum);
      scope.derive(statistic, [&](ArrayRef<Lanes>) { return to; });
      Values after =
          addTile(pass.normalizer, begin, end,
                  {rebase(before[0], from, to), rebase(before[1], from, to)});
      deriveStatistic(statistic);
      after.push_back(maximum);
      return after;
    });
    return {folded[2], b.create<arith::AddFOp>(folded[0], folded[1])};
  }

  /// Combines the parts of each team, which take the place of the scores.
  void pool(OnlineSoftmax::Pass pass, ValueRange parts) {
    TensorView table = getScores(launcher);
    launcher.synchronize();
    for (int64_t i = 0; i < std::ssize(parts); ++i)
      store(table, getPlace(), getMember() + i * kTeam, parts[i]);
    launcher.synchronize();
    auto getPart = [&](Index column) {
      return load(table, getPlace(), column);
    };
    auto combine = [&](GenericOp op, function_ref<Value(Index)> getTerm) {
      Point row = getRow();
      row.emplace_back(Index(b, 0));
      Value start = scope.read(scalar, *op.getDpsInitOperand(0), row).value;
      Value total =
          forRange(b, 0, kTeam, 1, start, [&](Index member, ValueRange so) {
            return Values{
                scalar.apply(findCombiners(op)[0], {so[0], getTerm(member)})[0]
                    .value};
          })[0];
      store(getStatistics(), getSlot(op.getResult(0)), getPlace(), total);
      return total;
    };
    when(b, both(b, hasRow(), getMember().equals(0)), [&] {
      Value maximum = combine(pass.reduction, getPart);
      if (pass.normalizer)
        combine(pass.normalizer, [&](Index member) {
          return rebase(getPart(member + kTeam), getBase(getPart(member)),
                        maximum);
        });
    });
    launcher.synchronize();
  }

  Launcher &launcher;
  Builder &b;
  KernelScope &scope;
  LaneBuilder scalar;
  Matmul &first;
  const OnlineSoftmax &rows;
  ScoreTile scores;
  FmaKernel results;
  Index matrix, firstRow;
};

/// 0 if it is not static.
int64_t getHeadSize(const Matmul &output) {
  return output.count(1).getConstant().value_or(0);
}

} // namespace

Point locate(GenericOp op, ArrayRef<Lanes> indices) {
  AffineMap map = op.getIndexingMapMatchingResult(op->getResult(0));
  Point point(indices.size());
  for (auto [dimension, index] : llvm::enumerate(indices))
    point[map.getDimPosition(dimension)] = index;
  return point;
}

Matmul describe(Launcher &launcher, const Fusion &fusion,
                const AttentionProduct &product) {
  Matmul matmul(launcher, fusion);
  matmul.sides = {product.a, product.b};
  matmul.sides[0].ownLoops = {product.rows.back()};
  matmul.sides[1].ownLoops = {product.n};
  matmul.batch.assign(product.rows.begin(), product.rows.end() - 1);
  return matmul;
}

std::optional<OnlineSoftmax> matchSoftmax(const Attention &attention) {
  return OnlineSoftmax::match(attention.scores.getResult(), attention.softmax);
}

bool canRecomputeScores(Launcher &launcher, const Attention &attention) {
  std::optional<OnlineSoftmax> softmax = matchSoftmax(attention);
  return softmax && softmax->statistics.size() <= kMostStatistics &&
         getHeadSize(
             describe(launcher, attention.output, attention.outputProduct)) > 0;
}

void emitRecomputingScores(Launcher &launcher, const Attention &attention,
                           function_ref<Value()> isNeeded) {
  OnlineSoftmax softmax = matchSoftmax(attention).value();
  Matmul scores = describe(launcher, attention.scores, attention.scoreProduct);
  Matmul output = describe(launcher, attention.output, attention.outputProduct);
  AttentionKernel(launcher, scores, softmax, output,
                  llvm::divideCeilSigned(getHeadSize(output), kKeys))
      .emit(isNeeded);
}

Value hasManyScores(Launcher &launcher, const Attention &attention,
                    int64_t limit) {
  Builder &b = launcher.b;
  ArrayRef<Index> sizes =
      launcher.scope.getView(attention.scores.getResult()).sizes;
  Index queries =
      describe(launcher, attention.scores, attention.scoreProduct).count(0);
  return both(b, Index(b, kMostThin) < queries,
              Index(b, limit) < countElements(b, sizes));
}

void allocateResult(Launcher &launcher, const Fusion &part) {
  TensorView &result = launcher.scope.getView(part.getResult());
  // Even an empty tensor needs an address.
  result.memref = launcher.allocateScratch(
      result.element, countElements(launcher.b, result.sizes).max(1));
}

} // namespace tercet::gpu
