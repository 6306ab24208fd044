#include "backends/cpu/codegen/Emit.h"

#include "backends/cpu/codegen/AttentionKernel.h"
#include "backends/cpu/codegen/DotKernel.h"
#include "backends/cpu/codegen/GeneralKernel.h"
#include "backends/cpu/codegen/PairKernel.h"
#include "backends/cpu/codegen/ScatterKernel.h"
#include "backends/cpu/codegen/TiledKernel.h"
#include "backends/cpu/codegen/TransposeKernel.h"
#include "backends/cpu/codegen/WeightLayout.h"
#include "compiler/codegen/StageLoops.h"

using namespace mlir;

namespace tercet::cpu {

namespace {

std::string describePath(const Matmul &matmul) {
  std::string epilogue = matmul.stage.epilogue ? " and an epilogue" : "";
  if (matmul.hasSixBits)
    epilogue += ", stored in 6 bits";
  if (matmul.groups)
    epilogue += ", grouped";
  switch (matmul.layout) {
  case Matmul::Layout::AsGiven:
    return (matmul.b.isPlain() ? "tiles of inputs"
                               : "tiles of decoded inputs") +
           epilogue;
  case Matmul::Layout::Panels:
    return "tiles of a packed weight" + epilogue;
  case Matmul::Layout::Words:
    return "tiles of an encoded weight" + epilogue;
  case Matmul::Layout::Dots:
    return std::to_string(matmul.getDotBits()) + "-bit dots" + epilogue;
  }
  llvm_unreachable("every layout is listed");
}

EmittedTask emitMatmul(Task &task, const Matmul &matmul, const Target &target) {
  MatmulScope operands(task, matmul, target);
  EmittedTask emitted{describePath(matmul), getPackings(matmul)};
  if (matmul.layout == Matmul::Layout::Dots) {
    emitDotKernel(operands, target);
    return emitted;
  }
  Value takesPairs = Pairs::areWorthwhile(operands);
  task.addAlternative(takesPairs, [&] { emitPairKernel(operands, target); });
  task.addAlternative(negate(task.b, takesPairs), [&] {
    emitted.microkernels = emitTiledKernel(operands);
  });
  return emitted;
}

SmallVector<StringRef> listPaths(const TypedKernel &kernel,
                                 const Target &target) {
  if (!kernel.fusion)
    return {kernel.scatter ? "scatter" : "attention"};
  if (kernel.fusion->rowRank)
    return {"rows"};
  if (!isRegular(kernel.fusion->stages[0].root))
    return {"in-order"};
  SmallVector<StringRef> paths = {"loops"};
  if (suitsTiles(*kernel.fusion))
    paths.push_back("tiles");
  if (suitsSquares(kernel, target.vectorBytes / 4))
    paths.push_back("squares");
  return paths;
}

} // namespace

EmittedTask emitTask(Task &task, const TypedKernel &kernel,
                     const Target &target, const CompileOptions &options,
                     const ConfigurationReader &reader) {
  StringRef path = reader.getPath(listPaths(kernel, target));
  auto getWidth = [&] {
    return reader.getNumber("width", {target.vectorBytes / 4, 1});
  };
  if (kernel.scatter) {
    emitScatterKernel(task, kernel.scatter, getWidth());
    return {"scatter"};
  }
  if (kernel.attention) {
    for (linalg::GenericOp gather : kernel.attention->gathers)
      task.scope.computeWhereRead(gather);
    return {kernel.attention->gathers.empty()
                ? "attention in bands of rows"
                : "attention in bands of rows, paged",
            {},
            emitAttentionKernel(task,
                                AttentionPlan::configure(
                                    *kernel.attention, target, options, reader),
                                target)};
  }
  const Fusion &fusion = kernel.fusion.value();
  if (path == "tiles")
    return emitMatmul(task, Matmul::configure(fusion, target, options, reader),
                      target);
  if (path == "rows") {
    if (options.isEnabled(kPeepholes))
      markSoftmaxPowers(fusion);
    bool tookGroups =
        emitRowsKernel(task, fusion, getWidth(), options.isEnabled(kRowGroups));
    return {tookGroups ? "general by rows, in groups" : "general by rows"};
  }
  if (path == "squares") {
    emitTransposeKernel(task, fusion.stages[0],
                        reader.getNumber("width", target.vectorBytes / 4));
    return {"general in squares"};
  }
  if (path == "loops") {
    emitLoopsKernel(task, fusion.stages[0], getWidth());
    return {"general"};
  }
  emitInOrder(task.scope, fusion.stages[0].root);
  return {"general in order"};
}

} // namespace tercet::cpu
