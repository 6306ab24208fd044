#include "backends/vulkan/codegen/DotKernel.h"

#include "backends/vulkan/codegen/ir/Dialect.h"
#include "compiler/codegen/Bits.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/codegen/gpu/Emit.h"
#include "compiler/codegen/gpu/FmaKernel.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::vulkan {
namespace {

constexpr int64_t kSide = 64, kPerWord = 4, kRun = 16;

/// Of a tile, as far as the scales allow. 0 if bytes cannot hold the factors.
int64_t chooseDepth(const gpu::Matmul &matmul) {
  for (int64_t depth : {4 * kRun, 2 * kRun, kRun})
    if (gpu::TileKernel::fit(
            matmul, IntegerType::get(matmul.sum.getContext(), 8), depth))
      return depth;
  return 0;
}

class DotKernel final : public gpu::FmaKernel {
public:
  DotKernel(gpu::Launcher &launcher, gpu::Matmul &matmul)
      : FmaKernel(launcher, matmul,
                  {.lines = {kSide, kSide},
                   .depth = chooseDepth(matmul),
                   .threads = kSide / kLanes * kSide / kLanes,
                   .run = kRun,
                   .element = launcher.b.getI8Type(),
                   .readsAlongK = true}),
        wordsType(VectorType::get(kLanes, b.getI32Type())) {}

private:
  int64_t countWords() const { return tiling.depth / kPerWord * getPitch(0); }
  int64_t countSharedBytes() const override { return 2 * countWords() * 4; }
  /// [word along k][line].
  Value getTile(int side) {
    return launcher.getShared(side * countWords() * 4, b.getI32Type(),
                              countWords());
  }

  Values fetch(int side, Index line, Index k) override {
    return fetchWords(side, line, k);
  }

  void stash(int side, Index line, Index k, ValueRange run) override {
    for (int64_t i = 0; i < std::ssize(run); ++i)
      b.create<memref::StoreOp>(
          run[i], getTile(side),
          Value((k / kPerWord + i) * getPitch(side) + line));
  }

  /// The words of this thread's lines of a side, in a row of a table.
  Value loadOwn(Value table, int side, Index row) {
    return b.create<vector::LoadOp>(
        wordsType, table, Value(row * getPitch(side) + getPlace(side, {b, 0})));
  }

  Values addDots(ValueRange sums) {
    return forRange(b, 0, tiling.depth / kPerWord, 1, sums,
                    [&](Index k, ValueRange before) {
                      Value left = loadOwn(getTile(0), 0, k);
                      Values rows;
                      for (int64_t row = 0; row < kLanes; ++row)
                        rows.push_back(b.create<vector::ExtractOp>(left, row));
                      return applyTile(b, b.getAttr<DotAttr>(),
                                       {Tile{rows, kLanes},
                                        Tile{{loadOwn(getTile(1), 1, k)}, 1}},
                                       Tile{before, kLanes});
                    });
  }

  Values multiply(ValueRange before) override {
    if (matmul.sum.isInteger())
      return addDots(before);
    VectorType floats = wordsType.clone(matmul.sum);
    auto fill = [&](float number) -> Value {
      return b.create<arith::ConstantOp>(
          DenseElementsAttr::get(floats, number));
    };
    auto loadScales = [&](int side) {
      return factors[side].scale
                 ? Bits(b, loadOwn(getScales(side), side, {b, 0}))
                       .as(matmul.sum)
                 : fill(1);
    };
    Values sums = addDots(
        Values(kLanes, b.create<arith::ConstantOp>(b.getZeroAttr(wordsType))));
    Value left = loadScales(0), right = loadScales(1);
    for (int64_t row = 0; row < kLanes; ++row) {
      Value sum = b.create<arith::SIToFPOp>(floats, sums[row]);
      if (factors[0].scale)
        sum = b.create<vector::FMAOp>(
            sum,
            b.create<vector::BroadcastOp>(
                floats, b.create<vector::ExtractOp>(left, row)),
            fill(-0.0F));
      sums[row] = b.create<vector::FMAOp>(sum, right, before[row]);
    }
    return sums;
  }

  VectorType wordsType;
};

} // namespace

std::optional<Configuration> chooseDots(const gpu::Matmul &matmul) {
  if (chooseDepth(matmul) == 0)
    return std::nullopt;
  return gpu::unlessThin(matmul, {"dots"});
}

void emitDots(gpu::Launcher &launcher, gpu::Matmul &matmul,
              const ConfigurationReader &reader) {
  if (chooseDepth(matmul) == 0)
    return reader.refuse("bytes do not hold these factors");
  gpu::emitUnlessThin(launcher, matmul, reader, [&] {
    gpu::TileKernel::orient(matmul);
    DotKernel(launcher, matmul).emit("dots");
  });
}

} // namespace tercet::vulkan
