#include "compiler/gpu/FmaKernel.h"

#include "compiler/codegen/Tiles.h"
#include "compiler/gpu/Widening.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

/// The threads form a square, and each has a square of `kLanes` in each square
/// of `kPatch` of the block's tile.
constexpr int64_t kSide = 16, kThreads = kSide * kSide;
constexpr int64_t kLanes = 4, kPatch = kSide * kLanes;

/// Rows are the lines of side 0, and columns those of side 1.
class FmaKernel {
public:
  FmaKernel(Launcher &launcher, Matmul &matmul, int64_t patches)
      : launcher(launcher), b(launcher.b), matmul(matmul), patches(patches),
        lines(patches * kPatch), depth(kLanes * kThreads / lines),
        widening(launcher, kLanes), scalar(b, 1), vectors(b, kLanes) {}

  void emit() {
    widening.add(matmul.shape, matmul.sides[1].ownLoops.back());
    widening.decide();
    SmallVector<Index> tiles = {matmul.count(matmul.batch),
                                matmul.count(0).ceilDiv(lines),
                                matmul.count(1).ceilDiv(lines)};
    launcher.launch(
        "tiles", {product(b, tiles), Index(b, kThreads), kThreads}, [&] {
          SmallVector<Index> tile = unflatten(launcher.getBlock(), tiles);
          origin = matmul.getOrigin(tile[0]);
          firsts = {tile[1] * lines, tile[2] * lines};
          Index thread = launcher.getThread();
          places = {thread / kSide * kLanes, thread % kSide * kLanes};
          store(multiply());
        });
  }

private:
  /// [k][line], padded against bank conflicts.
  TensorView getShared(int side) {
    int64_t count = depth * (lines + kLanes);
    return TensorView::getDense(
        b,
        launcher.getShared(side * count * getStorageBits(matmul.sum) / 8,
                           matmul.sum, count),
        matmul.sum, {Index(b, depth), Index(b, lines + kLanes)});
  }

  /// Visits the elements of both tiles that this thread fetches.
  void forFetched(function_ref<void(int side, Index line, Index k)> body) {
    for (int side : {0, 1})
      for (int64_t i = 0; i < kLanes; ++i) {
        Index flat = launcher.getThread() + i * kThreads;
        if (matmul.isContiguous(matmul.sides[side].operand, matmul.k))
          body(side, flat / depth, flat % depth);
        else
          body(side, flat % lines, flat / lines);
      }
  }

  Values fetch(Index start) {
    Values elements;
    forFetched([&](int side, Index line, Index k) {
      const Matmul::Factor &factor = matmul.sides[side];
      line = line + firsts[side];
      k = k + start;
      elements.push_back(branch(
          b, both(b, line < matmul.count(side), k < matmul.count(matmul.k)),
          matmul.sum,
          [&] {
            Point point = matmul.moveTo(
                matmul.moveTo(origin, factor.ownLoops, line), matmul.k, k);
            return Values{matmul.evaluate(scalar, factor.value, point)};
          },
          [&] { return Values{getZero(matmul.sum)}; })[0]);
    });
    return elements;
  }

  Value getZero(Type type) {
    return b.create<arith::ConstantOp>(b.getZeroAttr(type));
  }

  Values multiplyShared(ValueRange sums) {
    return forRange(b, 0, depth, 1, sums, [&](Index k, ValueRange before) {
      std::array<Values, 2> parts;
      for (int side : {0, 1})
        for (int64_t patch = 0; patch < patches; ++patch) {
          TensorView view = getShared(side);
          parts[side].push_back(
              vectors
                  .load(view, vectors.getAddress(
                                  view, {k, vectors.count(places[side] +
                                                          patch * kPatch)}))
                  .value);
        }
      Values rows;
      for (Value part : parts[0])
        for (int64_t lane = 0; lane < kLanes; ++lane)
          rows.push_back(b.create<vector::ExtractOp>(part, lane));
      return applyTile(b, launcher.getFma(matmul.sum),
                       {Tile{rows, patches * kLanes}, Tile{parts[1], 1}},
                       Tile{before, patches * kLanes});
    });
  }

  /// Each round fetches a tile into registers while it multiplies the one
  /// before. Gives a vector for each row and patch.
  Values multiply() {
    Values sums(patches * kLanes * patches,
                getZero(VectorType::get(kLanes, matmul.sum)));
    return forRange(b, 0, matmul.count(matmul.k) + depth, depth, sums,
                    [&](Index start, ValueRange before) {
                      Values fetched = fetch(start);
                      Values after = branch(
                          b, start.equals(0), before.getTypes(),
                          [&] { return Values(before); },
                          [&] { return multiplyShared(before); });
                      launcher.synchronize();
                      const Value *next = fetched.begin();
                      forFetched([&](int side, Index line, Index k) {
                        TensorView view = getShared(side);
                        scalar.store(view, scalar.getAddress(view, {k, line}),
                                     *next++);
                      });
                      launcher.synchronize();
                      return after;
                    });
  }

  /// In a loop, so that the epilogue is built only once.
  void store(const Values &sums) {
    forRange(b, 0, std::ssize(sums), 1, [&](Index i) {
      Value chosen = sums.front();
      for (int64_t other = 1; other < std::ssize(sums); ++other)
        chosen =
            b.create<arith::SelectOp>(i.equals(other), sums[other], chosen);
      Index row = firsts[0] + places[0] + i / (patches * kLanes) * kPatch +
                  i / patches % kLanes;
      Index first = firsts[1] + places[1] + i % patches * kPatch;
      widening.forVersions([&](int64_t width) {
        forRange(b, 0, kLanes, width, [&](Index lane) {
          when(b,
               both(b, row < matmul.count(0), first + lane < matmul.count(1)),
               [&] { finish(row, first + lane, width, chosen, lane); });
        });
      });
    });
  }

  void finish(Index row, Index column, int64_t width, Value sums, Index lane) {
    LaneBuilder lanes(b, width);
    ArrayRef<unsigned> loops = matmul.sides[1].ownLoops;
    Point point = matmul.moveTo(
        matmul.moveTo(origin, matmul.sides[0].ownLoops, row), loops, column);
    Index last(b, point[loops.back()].value);
    point[loops.back()] = lanes.count(last - last % width, /*isAligned=*/true);
    Values parts;
    for (int64_t i = 0; i < width; ++i)
      parts.push_back(
          b.create<vector::ExtractOp>(sums, (lane + i).getFoldResult()));
    matmul.finish(lanes, point,
                  width == 1 ? parts[0]
                             : b.create<vector::FromElementsOp>(
                                   VectorType::get(width, matmul.sum), parts));
  }

  Launcher &launcher;
  Builder &b;
  Matmul &matmul;
  /// Along each side of the tile.
  int64_t patches;
  int64_t lines;
  int64_t depth;
  Widening widening;
  LaneBuilder scalar, vectors;
  Point origin;
  /// For each side: the tile's first line, and this thread's first within it.
  SmallVector<Index> firsts, places;
};

} // namespace

bool suitsFma(const Matmul &matmul) {
  Type sum = matmul.sum;
  return (sum.isF32() || sum.isF64() || sum.isInteger(32) ||
          sum.isInteger(64)) &&
         !matmul.sides[0].ownLoops.empty() && !matmul.sides[1].ownLoops.empty();
}

void emitFma(Launcher &launcher, Matmul &matmul) {
  if (matmul.getContiguousSide() == 0)
    std::swap(matmul.sides[0], matmul.sides[1]);
  // Large tiles need half the loads, if there are enough to fill the GPU.
  constexpr int64_t kLarge = 2 * kPatch, kEnoughTiles = 128;
  auto countTiles = [&](int side) {
    return matmul.count(side).getConstant().value_or(0) / kLarge;
  };
  bool isLarge =
      getStorageBits(matmul.sum) == 32 &&
      std::min(countTiles(0), kEnoughTiles) * countTiles(1) >= kEnoughTiles;
  FmaKernel(launcher, matmul, isLarge ? 2 : 1).emit();
}

} // namespace tercet::gpu
