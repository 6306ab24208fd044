#include "compiler/codegen/gpu/Emit.h"

#include "compiler/codegen/gpu/AttentionKernel.h"
#include "compiler/codegen/gpu/FmaKernel.h"
#include "compiler/codegen/gpu/GeneralKernel.h"
#include "compiler/codegen/gpu/ScatterKernel.h"
#include "compiler/codegen/gpu/SplitAttention.h"
#include "compiler/codegen/gpu/TeamKernel.h"
#include "compiler/codegen/gpu/ThinKernel.h"

using namespace mlir;

namespace tercet::gpu {

namespace {

/// Only the first can be thin in a grouped contraction.
constexpr int64_t kSides[] = {0, 1};

SmallVector<StringRef> listPaths(Launcher &launcher, const Fusion &fusion,
                                 const TensorCores &cores) {
  SmallVector<StringRef> paths = {chooseGeneralPath(launcher, fusion)};
  if (paths[0] != "points" && !fusion.rowRank &&
      isRegular(fusion.stages[0].root))
    paths.push_back("points");
  if (fusion.contraction) {
    Matmul matmul(launcher, fusion);
    if (suitsFma(matmul))
      paths.append({"fma", "thin"});
    if (matmul.maySuitTensorCores())
      paths.append(cores.listPaths());
  }
  return paths;
}

StringRef emitGeneral(Launcher &launcher, const Fusion &fusion,
                      StringRef path) {
  if (fusion.rowRank) {
    SmallVector<StageShape, 0> shapes;
    for (Stage stage : fusion.stages)
      shapes.emplace_back(launcher.scope, stage, *fusion.rowRank);
    emitRows(launcher, shapes, *fusion.rowRank);
    return "a block for each row";
  }
  if (path == "in-order") {
    emitIrregular(launcher, fusion.stages[0].root);
    return "in order";
  }
  StageShape shape(launcher.scope, fusion.stages[0], /*rowRank=*/0);
  if (path == "rows") {
    emitRows(launcher, shape, shape.parallelLoops);
    return "a block for each reduction";
  }
  if (path == "columns") {
    emitColumns(launcher, shape);
    return "a block for each 32 reductions";
  }
  emitPoints(launcher, shape);
  return "a thread for each point";
}

std::string emitFusion(Launcher &launcher, const Fusion &fusion,
                       const TensorCores &cores,
                       const ConfigurationReader &reader) {
  StringRef path = reader.getPath(listPaths(launcher, fusion, cores));
  bool isOfCores = llvm::is_contained(cores.listPaths(), path);
  if (path != "fma" && path != "thin" && !isOfCores)
    return emitGeneral(launcher, fusion, path).str();
  Matmul matmul(launcher, fusion);
  if (isOfCores)
    return cores.emitMatmul(launcher, matmul, path, reader);
  if (path == "thin") {
    ArrayRef<int64_t> sides = kSides;
    emitThin(launcher, matmul,
             static_cast<int>(reader.getNumber(
                 "side", sides.drop_back(matmul.groups.has_value()))));
    return matmul.groups ? "thin matmul, grouped" : "thin matmul";
  }
  int64_t tile = reader.getNumber("tile", listFmaTiles(matmul));
  emitUnlessThin(launcher, matmul, reader,
                 [&] { emitFma(launcher, matmul, tile); });
  return matmul.groups ? "tiles of multiply-adds, grouped"
                       : "tiles of multiply-adds";
}

/// Each part is a launch or two of its own, and passes its result through
/// memory.
std::string emitStoringScores(Launcher &launcher, const Attention &attention,
                              const TensorCores &cores,
                              const ConfigurationReader &reader) {
  SmallVector<std::string> paths;
  for (const Fusion *part :
       {&attention.scores, &attention.softmax, &attention.output}) {
    if (part != &attention.output)
      allocateResult(launcher, *part);
    paths.push_back(
        emitFusion(launcher, *part, cores, reader.getPart(paths.size())));
  }
  return llvm::join(paths, ", then ");
}

std::string emitWholeRows(Launcher &launcher, const Attention &attention,
                          const TensorCores &cores,
                          const ConfigurationReader &reader) {
  SmallVector<StringRef> ways = {"stored"};
  if (canRecomputeScores(launcher, attention))
    ways.append({"recomputed", "by-size"});
  StringRef way = reader.getWord("scores", ways);
  if (way == "stored")
    return emitStoringScores(launcher, attention, cores, reader);
  std::string path = "one launch";
  if (way == "recomputed")
    emitRecomputingScores(launcher, attention);
  else
    ifElse(
        launcher.b,
        hasManyScores(launcher, attention, reader.getCount("limit")),
        [&] { emitRecomputingScores(launcher, attention); },
        [&] {
          path +=
              ", or " + emitStoringScores(launcher, attention, cores, reader);
        });
  return path;
}

std::string emitAttention(Launcher &launcher, const Attention &attention,
                          const TensorCores &cores,
                          const ConfigurationReader &reader) {
  for (linalg::GenericOp gather : attention.gathers)
    launcher.scope.computeWhereRead(gather);
  StringRef splits =
      canSplitKeys(launcher, attention)
          ? reader.getWord("splits", {"never", "for-few", "always"})
          : "never";
  Value isSplit = splits == "for-few" ? hasFewQueries(launcher, attention)
                                      : flag(launcher.b, splits == "always");
  SmallVector<std::string> paths;
  ifElse(
      launcher.b, isSplit,
      [&] {
        emitSplittingKeys(launcher, attention);
        paths.emplace_back("split keys");
      },
      [&] {
        paths.push_back(emitWholeRows(launcher, attention, cores, reader));
      });
  return llvm::join(paths, ", or ");
}

} // namespace

std::string emitKernel(Launcher &launcher, const TypedKernel &kernel,
                       const TensorCores &cores,
                       const ConfigurationReader &reader) {
  if (kernel.fusion)
    return emitFusion(launcher, *kernel.fusion, cores, reader);
  reader.getPath(StringRef(kernel.scatter ? "scatter" : "attention"));
  if (!kernel.attention)
    return emitScatter(launcher, kernel.scatter).str();
  return emitAttention(launcher, *kernel.attention, cores, reader) +
         (kernel.attention->gathers.empty() ? "" : ", paged");
}

void emitUnlessThin(Launcher &launcher, Matmul &matmul,
                    const ConfigurationReader &reader,
                    function_ref<void()> emitTiles) {
  SmallVector<StringRef> sides = {"none", "0", "1"};
  sides.pop_back_n(matmul.groups.has_value());
  StringRef thin = reader.getWord("thin", sides);
  if (thin == "none")
    return emitTiles();
  int side = thin == "1";
  ifElse(
      launcher.b, isThin(matmul, side),
      [&] { emitThin(launcher, matmul, side); }, emitTiles);
}

} // namespace tercet::gpu
