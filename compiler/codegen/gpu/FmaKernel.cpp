#include "compiler/codegen/gpu/FmaKernel.h"

#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/codegen/gpu/ir/Dialect.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {

FmaKernel::FmaKernel(Launcher &launcher, Matmul &matmul, Pair threads,
                     Pair patches, int64_t depth)
    : TileKernel(launcher, matmul,
                 {.lines = {threads[0] * kLanes * patches[0],
                            threads[1] * kLanes * patches[1]},
                  .depth = depth,
                  .threads = threads[0] * threads[1],
                  .run = kLanes}),
      threads(threads), patches(patches), scalar(b, 1), vectors(b, kLanes) {}

FmaKernel::FmaKernel(Launcher &launcher, Matmul &matmul, const Tiling &tiling)
    : TileKernel(launcher, matmul, tiling),
      threads{tiling.lines[0] / kLanes, tiling.lines[1] / kLanes},
      patches{1, 1}, scalar(b, 1), vectors(b, kLanes) {}

int64_t FmaKernel::countSharedBytes(int side) const {
  return tiling.depth * getPitch(side) * getStorageBits(matmul.sum) / 8;
}

int64_t FmaKernel::countSharedBytes() const {
  return countSharedBytes(0) + countSharedBytes(1);
}

TensorView FmaKernel::getShared(int side) {
  return TensorView::getDense(
      b,
      launcher.getShared(side * countSharedBytes(0), matmul.sum,
                         tiling.depth * getPitch(side)),
      matmul.sum, {Index(b, tiling.depth), Index(b, getPitch(side))});
}

Index FmaKernel::getPlace(int side, Index patch) {
  Index place = side == 0 ? launcher.divideThread(threads[1])
                          : launcher.getThread() % threads[1];
  return (patch * threads[side] + place) * kLanes;
}

/// A vector for each row and patch.
Values FmaKernel::getZeroSums() {
  return Values(patches[0] * kLanes * patches[1],
                b.create<arith::ConstantOp>(
                    b.getZeroAttr(VectorType::get(kLanes, matmul.sum))));
}

Values FmaKernel::fetch(int side, Index line, Index k) {
  return readers[side].read(matmul.sides[side].value, origin, line, k);
}

void FmaKernel::stash(int side, Index line, Index k, ValueRange run) {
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

Values FmaKernel::multiply(ValueRange sums) {
  auto step = [&](Index k, ValueRange before) {
    std::array<Values, 2> parts;
    for (int side : {0, 1})
      for (int64_t patch = 0; patch < patches[side]; ++patch) {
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
                     {Tile{rows, patches[0] * kLanes}, Tile{parts[1], 1}},
                     Tile{before, patches[0] * kLanes});
  };
  return forRange(b, 0, tiling.depth, 1, sums, step);
}

std::optional<Index> FmaKernel::getChunk() {
  Index k = readers[0].depth;
  if (matmul.sum.isInteger() ||
      k.getConstant().value_or(INT64_MAX) <= kContractionChunk)
    return std::nullopt;
  return chooseChunk(b, k);
}

CompensatedSum FmaKernel::carry(const CompensatedSum &sum) {
  return sum.carry(b);
}

/// In a loop, so that the epilogue is built only once.
void FmaKernel::store(ValueRange sums) {
  forRange(b, 0, std::ssize(sums), 1, [&](Index i) {
    finish(getPlace(0, i / (patches[1] * kLanes)) + i / patches[1] % kLanes,
           getPlace(1, i % patches[1]), selectAmong(b, sums, i));
  });
}

bool suitsFma(const Matmul &matmul) {
  Type sum = matmul.sum;
  return sum.isF32() || sum.isF64() || sum.isInteger(32) || sum.isInteger(64);
}

SmallVector<int64_t> listFmaTiles(const Matmul &matmul) {
  // A large tile of 64-bit sums would not fit the registers.
  if (getStorageBits(matmul.sum) == 32)
    return {64, 128};
  return {64};
}

void emitFma(Launcher &launcher, Matmul &matmul, int64_t tile) {
  constexpr int64_t kThreads = 16;
  TileKernel::orient(matmul);
  int64_t patches = tile / (kThreads * TileKernel::kLanes);
  bool isDeep = getStorageBits(matmul.sum) == 32 && patches == 1;
  FmaKernel(launcher, matmul, {kThreads, kThreads}, {patches, patches},
            /*depth=*/isDeep ? 16 : 8)
      .emit("tiles");
}

} // namespace tercet::gpu
