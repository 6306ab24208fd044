#include "compiler/codegen/gpu/Kernels.h"

#include "compiler/codegen/gpu/ChainKernel.h"
#include "compiler/codegen/gpu/FmaKernel.h"
#include "compiler/codegen/gpu/GeneralKernel.h"
#include "compiler/codegen/gpu/ScatterKernel.h"
#include "compiler/codegen/gpu/TeamKernel.h"
#include "compiler/codegen/gpu/ThinKernel.h"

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

std::string emitKernel(Launcher &launcher,
                       function_ref<std::string()> emitPart) {
  if (auto scatters = launcher.kernel.getOps<ScatterOp>(); !scatters.empty())
    return emitScatter(launcher, *scatters.begin()).str();
  SmallVector<Part, 3> parts = getParts(launcher.kernel);
  SmallVector<std::string> paths;
  auto emitParts = [&] {
    for (const Part &part : parts) {
      if (&part != &parts.back()) {
        TensorView &passed =
            launcher.scope.getView(part.stages.back().getLast()->getResult(0));
        // Even an empty tensor needs an address.
        passed.memref = launcher.allocateScratch(
            passed.element, countElements(launcher.b, passed.sizes).max(1));
      }
      launcher.part = part;
      paths.push_back(emitPart());
    }
  };
  if (parts.size() == 1)
    emitParts();
  else if (emitChain(launcher, parts, emitParts))
    return paths.empty() ? "one launch"
                         : "one launch, or " + llvm::join(paths, ", then ");
  return llvm::join(paths, ", then ");
}

StringRef emitPart(Launcher &launcher) {
  auto [stages, rowRank] = launcher.part;
  if (rowRank) {
    SmallVector<StageShape, 0> shapes;
    for (Stage stage : stages)
      shapes.emplace_back(launcher.scope, stage, *rowRank);
    emitRows(launcher, shapes, *rowRank);
    return "a block for each row";
  }
  if (!isRegular(stages[0].root)) {
    emitIrregular(launcher, stages[0].root);
    return "in order";
  }

  std::optional<Matmul> matmul = Matmul::match(launcher);
  if (!matmul || !suitsFma(*matmul))
    return emitStage(launcher, stages[0]);
  return emitMatmul(launcher, *matmul, [&] {
    emitFma(launcher, *matmul);
    return "tiles of multiply-adds";
  });
}

StringRef emitMatmul(Launcher &launcher, Matmul &matmul,
                     function_ref<StringRef()> emitTiles) {
  int thin = findThinSide(matmul);
  StringRef path = "thin matmul";
  choose(
      launcher.b, matmul.count(thin) <= kMostThin,
      [&] { emitThin(launcher, matmul, thin); }, [&] { path = emitTiles(); });
  return path;
}

} // namespace tercet::gpu
