#include "compiler/codegen/gpu/ThinKernel.h"

#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/codegen/gpu/ThinDots.h"
#include "compiler/codegen/gpu/TileKernel.h"
#include "compiler/codegen/gpu/ir/Dialect.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

constexpr int64_t kLanes = TileKernel::kLanes;
/// A block's threads are groups of columns, by slices of k.
constexpr int64_t kGroups = 8, kSlices = 32, kThreads = kGroups * kSlices;

/// What a thread takes of the wide side.
struct Patch {
  Patch(const Launcher &launcher, const Matmul &matmul, int side, int64_t rows)
      : isAlongK(FactorReader::liesAlongK(matmul, side)),
        factor{matmul.sides[side].value, {}} {
    const Matmul::Factor &whole = matmul.sides[side];
    int64_t bits = getStorageBits(whole.getElement().getType());
    if (isAlongK)
      step = depth = std::clamp<int64_t>(128 / bits, kLanes, 16);
    else if ((bits <= 8 || rows > 1) && getStorageBits(matmul.sum) == 32)
      columns = 2 * kLanes;

    constexpr int64_t kScaledDepth = 16;
    int64_t span = isAlongK ? depth : kScaledDepth;
    Scaled scaled = splitScale(whole);
    if (scaled.scale && RangeWatch::isModerate(scaled.unscaled) &&
        matmul.keepsScaleFor(whole, span)) {
      factor = scaled;
      depth = span;
    }
    if (int64_t run = ThinDots::chooseDepth(launcher, matmul, 1 - side)) {
      takesDots = true;
      depth = run;
    }
  }

  /// Whether a sum takes one addition for all of the patch's k.
  bool isSummedApart() const { return takesDots || factor.scale; }

  bool isAlongK;
  bool takesDots = false;
  /// If it has a scale, that is the same for all of the patch's k.
  Scaled factor;
  int64_t columns = kLanes;
  int64_t depth = kLanes;
  /// The k that are multiplied at once.
  int64_t step = kLanes;
};

/// Rows are the lines of the thin side.
class ThinKernel {
public:
  ThinKernel(Launcher &launcher, Matmul &matmul, int thin, int64_t rows)
      : launcher(launcher), b(launcher.b), matmul(matmul), thin(thin),
        rows(rows), patch(launcher, matmul, 1 - thin, rows),
        left(launcher, matmul, thin, patch.step, /*isAlongK=*/true),
        right(launcher, matmul, 1 - thin,
              patch.isAlongK ? patch.step : patch.columns, patch.isAlongK),
        scales(launcher, matmul, 1 - thin, patch.columns, /*isAlongK=*/false),
        watch(launcher, matmul, patch.isSummedApart() && matmul.sum.isF32()),
        vectorType(VectorType::get(kLanes, matmul.sum)), firstRow(b, 0),
        firstColumn(b, 0), group(b, 0), slice(b, 0) {
    if (patch.takesDots)
      dots.emplace(launcher, matmul, thin);
  }

  void emit() {
    // Blocks that read the same columns run together, and share them in cache.
    SmallVector<Index> blocks = {matmul.count(matmul.batch),
                                 right.lines.ceilDiv(countColumns()),
                                 left.lines.ceilDiv(rows)};
    launcher.launch(
        "thin", {product(b, blocks), Index(b, kThreads), kThreads}, [&] {
          SmallVector<Index> at = unflatten(launcher.getBlock(), blocks);
          emitTile(at[0], at[1], at[2]);
        });
  }

  void emitTile(Index matrix, Index strip, Index band) {
    origin = matmul.getOrigin(matrix);
    if (matmul.groups)
      origin[matmul.groups->loop] = matmul.getChoice(origin, Index(b, 0));
    firstColumn = strip * countColumns();
    firstRow = band * rows;
    Index thread = launcher.getThread();
    group = patch.isAlongK ? launcher.divideThread(kSlices) : thread % kGroups;
    slice = patch.isAlongK ? thread % kSlices : launcher.divideThread(kGroups);
    store(accumulate());
  }

  Matvec::Shape getShape() const {
    constexpr int64_t kResidents = 4, kFlagBytes = 16;
    return {kThreads, kResidents, countColumns(), countSumBytes() + kFlagBytes,
            matmul.sum};
  }

private:
  int64_t countColumns() const { return kGroups * patch.columns; }
  int64_t countSumBytes() const {
    return kSlices * getPitch() * getStorageBits(matmul.sum) / 8;
  }
  int64_t getPitch() const { return countColumns() + kLanes; }
  Index getColumn() const { return firstColumn + group * patch.columns; }

  /// Loops carry the watch's state, and then the vectors of each row.
  Values withZeroSums(ValueRange state) {
    Values carried(state);
    carried.append(countSums(),
                   b.create<arith::ConstantOp>(b.getZeroAttr(vectorType)));
    return carried;
  }
  size_t countSums() const { return rows * patch.columns / kLanes; }

  Values toVectors(ArrayRef<Value> scalars) {
    Values vectors;
    for (; !scalars.empty(); scalars = scalars.drop_front(kLanes))
      vectors.push_back(b.create<vector::FromElementsOp>(
          vectorType.clone(scalars[0].getType()), scalars.take_front(kLanes)));
    return vectors;
  }

  /// [k][column].
  Values readRight(Index k) {
    Values scalars(patch.step * patch.columns);
    for (int64_t i = 0; i < std::ssize(scalars) / right.run; ++i) {
      Values run = right.read(patch.factor.unscaled, origin,
                              getColumn() + (patch.isAlongK ? i : 0),
                              k + (patch.isAlongK ? 0 : i));
      for (auto [j, scalar] : llvm::enumerate(run))
        scalars[patch.isAlongK ? j * patch.columns + i
                               : i * patch.columns + j] = scalar;
    }
    return scalars;
  }

  Values multiply(Index k, ValueRange before) {
    Values x, w = readRight(k);
    for (int64_t row = 0; row < rows; ++row)
      x.append(left.read(matmul.sides[thin].value, origin, firstRow + row, k));
    Values after(before.drop_back(countSums()));
    if (!RangeWatch::isModerate(matmul.sides[thin].value))
      after = watch.observe(after, x);
    if (!RangeWatch::isModerate(patch.factor.unscaled))
      after = watch.observe(after, w);
    after.append(applyTile(b, b.getAttr<FmaAttr>(matmul.sum),
                           {Tile{x, rows}, Tile{toVectors(w), patch.step}},
                           Tile{before.take_back(countSums()), rows}));
    return after;
  }

  Values addDots(ThinDots &dots, Index k, ValueRange before) {
    Values sums = toVectors(
        dots.multiply(origin, firstRow, rows, getColumn(), kLanes, k));
    Values after(before.drop_back(rows)), columnScales;
    for (int64_t i = 0; i < kLanes; ++i)
      if (Value scale = dots.getScale(1 - thin, origin, getColumn() + i, k))
        columnScales.push_back(scale);
    after = watch.observe(after, columnScales);
    for (auto [row, sum, total] :
         llvm::enumerate(sums, before.take_back(rows))) {
      if (matmul.sum.isF32())
        sum = b.create<arith::SIToFPOp>(vectorType, sum);
      Values factors = toVectors(columnScales);
      if (Value scale = dots.getScale(
              thin, origin, firstRow + static_cast<int64_t>(row), k)) {
        after = watch.observe(after, scale);
        factors.push_back(b.create<vector::BroadcastOp>(vectorType, scale));
      }
      if (factors.size() == 2)
        sum = b.create<vector::FMAOp>(sum, factors.pop_back_val(),
                                      makeEmptySum(b, vectorType));
      sum = factors.empty() ? matmul.add(LaneBuilder(b, kLanes), total, sum)
                            : b.create<vector::FMAOp>(sum, factors[0], total);
    }
    after.append(sums);
    return after;
  }

  Values addPatch(Index k, ValueRange before) {
    if (dots)
      return addDots(*dots, k, before);
    if (!patch.factor.scale)
      return multiply(k, before);
    Values unscaled =
        forRange(b, 0, patch.depth, patch.step,
                 withZeroSums(before.drop_back(countSums())),
                 [&](Index i, ValueRange so) { return multiply(k + i, so); });
    Values factors = scales.read(patch.factor.scale, origin, getColumn(), k);
    Values after =
        watch.observe(ArrayRef(unscaled).drop_back(countSums()), factors);
    Values vectors = toVectors(factors);
    for (size_t i = after.size(), row = 0; i < before.size(); ++i, ++row)
      after.push_back(b.create<vector::FMAOp>(
          unscaled[i], vectors[row % vectors.size()], before[i]));
    return after;
  }

  /// Adds this thread's patches from `begin` to `end` of k.
  Values addChunk(Index begin, Index end, ValueRange state) {
    return forRange(
        b, begin + slice * patch.depth, end, kSlices * patch.depth, state,
        [&](Index k, ValueRange before) { return addPatch(k, before); });
  }

  Values sumChunks() {
    // The k that a block covers while each of its sums takes one addition.
    int64_t stride = kSlices * (patch.isSummedApart() ? patch.depth : 1);
    Index k = left.depth;
    Values start = withZeroSums(watch.start());
    if (matmul.sum.isInteger() ||
        k.getConstant().value_or(INT64_MAX) <= kContractionChunk * stride)
      return addChunk(Index(b, 0), k, start);
    // The loop carries the watch's state, the sums, and then their totals.
    size_t count = countSums(), firstSum = start.size() - count;
    Index chunk = chooseChunk(b, k) * stride;
    Values results = forRange(
        b, 0, k, chunk, withZeroSums(start),
        [&](Index begin, ValueRange before) {
          Values after =
              addChunk(begin, (begin + chunk).min(k), before.drop_back(count));
          for (size_t sum = firstSum; sum < firstSum + count; ++sum) {
            CompensatedSum next =
                CompensatedSum{before[sum + count], after[sum]}.carry(b);
            after[sum] = next.rest;
            after.push_back(next.total);
          }
          return after;
        });
    results.erase(&results[firstSum], &results[firstSum + count]);
    return results;
  }

  Values accumulate() {
    Values results = sumChunks();
    watch.conclude(ArrayRef(results).drop_back(countSums()), countSumBytes());
    return Values(ArrayRef(results).take_back(countSums()));
  }

  /// Adds up the slices, for one row after another.
  void store(const Values &sums) {
    TensorView shared = TensorView::getDense(
        b, launcher.getShared(0, matmul.sum, kSlices * getPitch()), matmul.sum,
        {Index(b, kSlices), Index(b, getPitch())});
    LaneBuilder vectors(b, kLanes);
    int64_t perRow = patch.columns / kLanes;
    forRange(b, 0, (left.lines - firstRow).min(rows), 1, [&](Index row) {
      for (int64_t i = 0; i < perRow; ++i) {
        Lanes columns = vectors.count(group * patch.columns + i * kLanes);
        vectors.store(shared, vectors.getAddress(shared, {slice, columns}),
                      selectAmong(b, sums, row * perRow + i));
      }
      launcher.synchronize();
      Index column = launcher.getThread();
      when(b,
           both(b, column < countColumns(), firstColumn + column < right.lines),
           [&] { finish(shared, firstRow + row, column); });
      launcher.synchronize();
    });
  }

  void finish(const TensorView &shared, Index row, Index column) {
    LaneBuilder scalar(b, 1);
    auto read = [&](Index other) {
      return scalar.load(shared, scalar.getAddress(shared, {other, column}))
          .value;
    };
    Value sum = forRange(
        b, 1, kSlices, 1, read(Index(b, 0)), [&](Index other, ValueRange so) {
          return Values{matmul.add(scalar, so[0], read(other))};
        })[0];
    Point point =
        matmul.moveTo(matmul.moveTo(origin, matmul.sides[thin].ownLoops, row),
                      matmul.sides[1 - thin].ownLoops, firstColumn + column);
    matmul.finish(scalar, point, watch.repair(sum, point));
  }

  Launcher &launcher;
  Builder &b;
  Matmul &matmul;
  int thin;
  int64_t rows;
  Patch patch;
  FactorReader left, right, scales;
  std::optional<ThinDots> dots;
  RangeWatch watch;
  VectorType vectorType;
  Point origin;
  Index firstRow, firstColumn, group, slice;
};

class ThinMatvec final : public Matvec {
public:
  ThinMatvec(Builder &b, std::unique_ptr<Matmul> matmul,
             std::unique_ptr<ThinKernel> kernel, int thin)
      : Matvec(kernel->getShape(), matmul->count(1 - thin)), b(b),
        matmul(std::move(matmul)), kernel(std::move(kernel)) {}

  void emit(Index firstStrip, Index endStrip) override {
    forRange(b, firstStrip, endStrip, 1, [&](Index strip) {
      kernel->emitTile(Index(b, 0), strip, Index(b, 0));
    });
  }

private:
  Builder &b;
  std::unique_ptr<Matmul> matmul;
  std::unique_ptr<ThinKernel> kernel;
};

} // namespace

std::unique_ptr<Matvec> createThinMatvec(Launcher &launcher,
                                         const Matmul &matmul, int thin) {
  auto copy = std::make_unique<Matmul>(matmul);
  auto kernel = std::make_unique<ThinKernel>(launcher, *copy, thin, 1);
  return std::make_unique<ThinMatvec>(launcher.b, std::move(copy),
                                      std::move(kernel), thin);
}

Value isThin(const Matmul &matmul, int side) {
  // Each row of a group reads its matrix again.
  constexpr int64_t kMostInGroup = 2;
  if (matmul.groups)
    return matmul.count(side) <=
           matmul.shape.sizes[matmul.groups->loop] * kMostInGroup;
  return matmul.count(side) <= kMostThin;
}

void emitThin(Launcher &launcher, Matmul &matmul, int thinSide) {
  if (matmul.groups) {
    Matmul batched = matmul;
    std::swap(batched.batch, batched.sides[0].ownLoops);
    batched.choosers = batched.sides[0].ownLoops;
    return ThinKernel(launcher, batched, thinSide, 1).emit();
  }
  auto emit = [&](int64_t rows) {
    ThinKernel(launcher, matmul, thinSide, rows).emit();
  };
  // Late scales and 64-bit sums each need twice the registers.
  bool isRoomy =
      !Patch(launcher, matmul, 1 - thinSide, kMostThin).isSummedApart() &&
      getStorageBits(matmul.sum) == 32;
  int64_t most = isRoomy ? kMostThin : kMostThin / 2;
  Index rows = matmul.count(thinSide);
  if (rows.is(0))
    return;
  ifElse(
      launcher.b,
      both(launcher.b, flag(launcher.b, !launcher.isOneRowTaken),
           rows.equals(1)),
      [&] { emit(1); },
      [&] { emit(std::min(rows.getConstant().value_or(most), most)); });
}

} // namespace tercet::gpu
