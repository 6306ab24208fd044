#include "backends/hopper/codegen/wgmma/Schedule.h"

#include "compiler/codegen/LongSums.h"
#include "compiler/ir/Threshold.h"

using namespace mlir;

namespace tercet::hopper {

/// Fewer would not repay the launch that adds the parts.
constexpr Threshold kLeastStagesPerSplit{"stages in a split", 8, 1};
/// Blocks that run at one time take a patch of this many tiles of rows, so that
/// they share both operands in L2.
constexpr Threshold kBand{"band of tiles", 16, 2};

Schedule::Schedule(HopperLauncher &launcher, const gpu::Matmul &matmul,
                   int64_t rows, Index columns, int64_t depth, Index residents)
    : launcher(launcher), matmul(matmul),
      lines{Index(launcher.b, rows), columns},
      matrices(matmul.count(matmul.batch)),
      tiles{matmul.count(kA).ceilDiv(rows), matmul.count(kB).ceilDiv(columns)},
      stages(matmul.count(matmul.k).ceilDiv(depth)), splits(launcher.b, 1),
      stagesPerSplit(stages), total(matrices * tiles[kA] * tiles[kB]),
      blocks(total) {
  MLIRContext *context = launcher.b.getContext();
  int64_t leastStages = kLeastStagesPerSplit.get(context);
  Index places = launcher.countMultiprocessors() * residents;
  if (matmul.groups) {
    segments.emplace(launcher, matmul, columns);
    total = tiles[kA] * matmul.count(kB);
  } else if (launcher.options.isEnabled(kSplitReduction) &&
             stages.getConstant().value_or(INT64_MAX) >= 2 * leastStages)
    splits = (places / total.max(1)).min(stages / leastStages).max(1);
  if (matmul.sum.isF32())
    splits = splits.max(stages.ceilDiv(kTensorCoreChunk.get(context) / depth));
  stagesPerSplit = stages.ceilDiv(splits);
  total = total * splits;
  blocks = total.min((places / 2 * 2).max(1));
}

void Schedule::forWork(
    ValueRange carried,
    function_ref<Values(const Work &, ValueRange)> body) const {
  if (segments) {
    Index first(launcher.b, 0);
    forRange(launcher.b, launcher.getBlock(), segments->count() * tiles[kA],
             blocks, carried, [&](Index item, ValueRange values) {
               Index tile = item % tiles[kA];
               auto [begin, end] = segments->get(item / tiles[kA]);
               gpu::Point origin = matmul.getOrigin(first);
               origin[matmul.groups.value().loop] =
                   matmul.getChoice(origin, begin);
               return body({first,
                            first,
                            origin,
                            {tile, first},
                            {tile * lines[kA], begin},
                            end,
                            first,
                            stages},
                           values);
             });
    return;
  }
  int64_t band = kBand.get(launcher.b.getContext());
  forRange(launcher.b, launcher.getBlock(), total, blocks, carried,
           [&](Index item, ValueRange values) {
             SmallVector<Index> at = gpu::unflatten(
                 item, {splits, matrices, tiles[kA] * tiles[kB]});
             Index firstRow = at[2] / (tiles[kB] * band) * band;
             Index height = (tiles[kA] - firstRow).min(band);
             Index within = at[2] - firstRow * tiles[kB];
             Index first = at[0] * stagesPerSplit;
             Index row = firstRow + within % height, column = within / height;
             return body({at[0],
                          at[1],
                          matmul.getOrigin(at[1]),
                          {row, column},
                          {row * lines[kA], column * lines[kB]},
                          matmul.count(kB),
                          first,
                          (first + stagesPerSplit).min(stages)},
                         values);
           });
}

} // namespace tercet::hopper
