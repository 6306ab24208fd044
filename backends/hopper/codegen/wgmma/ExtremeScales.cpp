#include "backends/hopper/codegen/wgmma/ExtremeScales.h"

#include "backends/hopper/codegen/wgmma/PackedFeed.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/ir/Quantization.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

/// One result of the matmul, whose weights may be packed.
class Result {
public:
  Result(Builder &b, const Tiling &tiling, Index matrix,
         std::array<Index, 2> lines)
      : b(b), tiling(tiling), matmul(tiling.matmul), scalar(b, 1), lines(lines),
        point(matmul.getOrigin(matrix)), depth(matmul.count(matmul.k)) {
    for (int side : {kA, kB})
      point = matmul.moveTo(point, matmul.sides[side].ownLoops, lines[side]);
    if (matmul.groups)
      point[matmul.groups->loop] = matmul.getChoice(point, lines[kB]);
  }

  Value hasExtremeScale(int side) const {
    Value scale = splitScale(matmul.sides[side]).scale;
    int64_t span = tiling.arithmetic.sides[side].span;
    return forRange(b, 0, span == 0 ? depth.min(1) : depth,
                    std::max<int64_t>(span, 1), flag(b, false),
                    [&](Index k, ValueRange before) {
                      Value found = isExtremeScale(b, evaluate(scale, k));
                      return Values{either(b, before[0], found)};
                    })[0];
  }

  void compute() const {
    Value accumulator = matmul.shape.stage.root.getRegionOutputArgs()[0];
    Value product = matmul.addition->getOperand(
        matmul.addition->getOperand(0) == accumulator);
    Value zero = b.create<arith::ConstantOp>(b.getZeroAttr(matmul.sum));
    Values sums = forTerms(
        b, TermLoop{Index(b, 0), depth, Index(b, 1)}, matmul.addition,
        kContractionChunk, zero, [&](ArrayRef<Index> k, ValueRange before) {
          return Values{matmul.add(scalar, before[0], evaluate(product, k[0]))};
        });
    matmul.finish(scalar, point, sums[0]);
  }

private:
  /// A value of the contraction's body.
  Value evaluate(Value value, Index k) const {
    KernelScope::Arguments known;
    for (const Feed &feed : tiling.feeds)
      if (feed.isPacked)
        known[feed.value] =
            PackedFeed(matmul, feed).read(point, lines[feed.side], k);
    return matmul.shape.scope
        .evaluate(scalar, value, matmul.moveTo(point, matmul.k, k), known)
        .value;
  }

  Builder &b;
  const Tiling &tiling;
  const gpu::Matmul &matmul;
  LaneBuilder scalar;
  std::array<Index, 2> lines;
  /// It lacks only k.
  gpu::Point point;
  Index depth;
};

} // namespace

void computeTermByTerm(Builder &b, const Tiling &tiling, Index matrix,
                       std::array<Index, 2> lines) {
  Result(b, tiling, matrix, lines).compute();
}

void redoExtremeLines(HopperLauncher &launcher, const Tiling &tiling) {
  Builder &b = launcher.b;
  const gpu::Matmul &matmul = tiling.matmul;
  for (int side : {kA, kB}) {
    if (!tiling.arithmetic.sides[side].scale ||
        !mayHaveExtremeScale(matmul.sides[side]))
      continue;
    std::array sizes = {matmul.count(matmul.batch), matmul.count(side),
                        Index(b, gpu::kWarp)};
    launcher.launchPoints("extreme_scales", sizes, [&](ArrayRef<Index> at) {
      auto getResult = [&](Index other) {
        return Result(b, tiling, at[0],
                      side == kA ? std::array{at[1], other}
                                 : std::array{other, at[1]});
      };
      when(b, getResult(Index(b, 0)).hasExtremeScale(side), [&] {
        forRange(b, at[2], matmul.count(1 - side), gpu::kWarp,
                 [&](Index other) { getResult(other).compute(); });
      });
    });
  }
}

} // namespace tercet::hopper
