#include "compiler/gpu/Kernels.h"

#include "compiler/gpu/FmaKernel.h"
#include "compiler/gpu/GeneralKernel.h"
#include "compiler/gpu/ScatterKernel.h"
#include "compiler/gpu/TeamKernel.h"
#include "compiler/ir/Kernel.h"

using namespace mlir;

namespace tercet::gpu {

static StringRef emitStage(Launcher &launcher, Stage stage) {
  StageShape shape(launcher.scope, stage, /*rowRank=*/0);
  // A shorter reduction cannot occupy a warp.
  Index terms = product(launcher.b,
                        ArrayRef(shape.sizes).drop_front(shape.parallelLoops));
  if (shape.combiners.empty() || terms.getConstant().value_or(kWarp) < kWarp) {
    emitPoints(launcher, shape);
    return "a thread for each point";
  }
  if (reducesRows(shape)) {
    emitRows(launcher, shape, shape.parallelLoops);
    return "a block for each reduction";
  }
  emitColumns(launcher, shape);
  return "a block for each 32 reductions";
}

StringRef emitKernel(Launcher &launcher) {
  func::FuncOp kernel = launcher.kernel;
  if (auto scatters = kernel.getOps<ScatterOp>(); !scatters.empty())
    return emitScatter(launcher, *scatters.begin());

  SmallVector<Stage> stages = getStages(kernel);
  if (auto attribute = kernel->getAttrOfType<IntegerAttr>(kRowRankAttr)) {
    auto rowRank = static_cast<unsigned>(attribute.getInt());
    SmallVector<StageShape, 0> shapes;
    for (Stage stage : stages)
      shapes.emplace_back(launcher.scope, stage, rowRank);
    emitRows(launcher, shapes, rowRank);
    return "a block for each row";
  }
  if (!isRegular(stages[0].root)) {
    emitIrregular(launcher, stages[0].root);
    return "in order";
  }

  std::optional<Matmul> matmul = Matmul::match(launcher, stages[0]);
  if (!matmul || !suitsFma(*matmul))
    return emitStage(launcher, stages[0]);
  // A tile with fewer rows than this would be mostly padding.
  constexpr int64_t kLeastSide = 8;
  StringRef path;
  choose(
      launcher.b, matmul->count(0).min(matmul->count(1)) < kLeastSide,
      [&] { path = emitStage(launcher, stages[0]); },
      [&] {
        emitFma(launcher, *matmul);
        path = "tiles of multiply-adds";
      });
  return path;
}

} // namespace tercet::gpu
