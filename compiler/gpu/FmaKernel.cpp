#include "compiler/gpu/FmaKernel.h"

#include "compiler/codegen/Tiles.h"
#include "compiler/gpu/TileKernel.h"
#include "compiler/gpu/ir/Dialect.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

/// The threads form a square, and each has a square of `kLanes` in each square
/// patch of the block's tile.
class FmaKernel final : public TileKernel {
public:
  FmaKernel(Launcher &launcher, Matmul &matmul, int64_t side, int64_t patches,
            int64_t depth)
      : TileKernel(launcher, matmul,
                   {.lines = {side * kLanes * patches, side * kLanes * patches},
                    .depth = depth,
                    .threads = side * side,
                    .run = kLanes}),
        threadsAcross(side), patches(patches), scalar(b, 1),
        vectors(b, kLanes) {}

private:
  /// Padded against bank conflicts.
  int64_t getPitch() const { return tiling.lines[0] + kLanes; }

  int64_t countSharedBytes() const override {
    return 2 * tiling.depth * getPitch() * getStorageBits(matmul.sum) / 8;
  }

  /// [k][line].
  TensorView getShared(int side) {
    return TensorView::getDense(
        b,
        launcher.getShared(side * countSharedBytes() / 2, matmul.sum,
                           tiling.depth * getPitch()),
        matmul.sum, {Index(b, tiling.depth), Index(b, getPitch())});
  }

  /// This thread's first line of a patch.
  Index getPlace(int side, Index patch) {
    Index thread = launcher.getThread();
    return (patch * threadsAcross + (side == 0
                                         ? launcher.divideThread(threadsAcross)
                                         : thread % threadsAcross)) *
           kLanes;
  }

  /// A vector for each row and patch.
  Values getZeroSums() override {
    return Values(patches * kLanes * patches,
                  b.create<arith::ConstantOp>(
                      b.getZeroAttr(VectorType::get(kLanes, matmul.sum))));
  }

  Values fetch(int side, Index line, Index k) override {
    return readers[side].read(matmul.sides[side].value, origin, line, k);
  }

  void stash(int side, Index line, Index k, ValueRange run) override {
    TensorView view = getShared(side);
    if (!readers[side].isAlongK)
      return vectors.store(
          view,
          vectors.getAddress(view, {k, vectors.count(line - line % kLanes)}),
          Lanes(b.create<vector::FromElementsOp>(
              VectorType::get(kLanes, matmul.sum), run)));
    for (int64_t i = 0; i < kLanes; ++i)
      scalar.store(view, scalar.getAddress(view, {k + i, line}), run[i]);
  }

  Values multiply(ValueRange sums) override {
    auto step = [&](Index k, ValueRange before) {
      std::array<Values, 2> parts;
      for (int side : {0, 1})
        for (int64_t patch = 0; patch < patches; ++patch) {
          TensorView view = getShared(side);
          Lanes lines = vectors.count(getPlace(side, Index(b, patch)));
          parts[side].push_back(
              vectors.load(view, vectors.getAddress(view, {k, lines})).value);
        }
      Values rows;
      for (Value part : parts[0])
        for (int64_t lane = 0; lane < kLanes; ++lane)
          rows.push_back(b.create<vector::ExtractOp>(part, lane));
      return applyTile(b, b.getAttr<FmaAttr>(matmul.sum),
                       {Tile{rows, patches * kLanes}, Tile{parts[1], 1}},
                       Tile{before, patches * kLanes});
    };
    return forRange(b, 0, tiling.depth, 1, sums, step);
  }

  /// In a loop, so that the epilogue is built only once.
  void store(ValueRange sums) override {
    forRange(b, 0, std::ssize(sums), 1, [&](Index i) {
      finish(getPlace(0, i / (patches * kLanes)) + i / patches % kLanes,
             getPlace(1, i % patches), selectAmong(b, sums, i));
    });
  }

  int64_t threadsAcross;
  /// Along each side of the tile.
  int64_t patches;
  LaneBuilder scalar, vectors;
};

} // namespace

bool suitsFma(const Matmul &matmul) {
  Type sum = matmul.sum;
  return sum.isF32() || sum.isF64() || sum.isInteger(32) || sum.isInteger(64);
}

void emitFma(Launcher &launcher, Matmul &matmul) {
  TileKernel::orient(matmul);
  bool isNarrow = getStorageBits(matmul.sum) == 32;
  // Large tiles need half the loads, if there are enough of them.
  bool isLarge = isNarrow && TileKernel::fillsGpu(matmul, 128);
  FmaKernel(launcher, matmul, /*side=*/16, /*patches=*/isLarge ? 2 : 1,
            /*depth=*/isNarrow && !isLarge ? 16 : 8)
      .emit("tiles");
}

} // namespace tercet::gpu
