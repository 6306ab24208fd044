#include "compiler/codegen/gpu/Emit.h"

#include "compiler/codegen/gpu/AttentionKernel.h"
#include "compiler/codegen/gpu/CompoundKernel.h"
#include "compiler/codegen/gpu/FmaKernel.h"
#include "compiler/codegen/gpu/GeneralKernel.h"
#include "compiler/codegen/gpu/LongRows.h"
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
    return emitRowsOfAnyLength(launcher, shapes, *fusion.rowRank)
               ? "a block for each row, or several"
               : "a block for each row";
  }
  if (path == "in-order") {
    emitIrregular(launcher, fusion.stages[0].root);
    return "in order";
  }
  StageShape shape(launcher.scope, fusion.stages[0], /*rowRank=*/0);
  if (path == "rows")
    return emitRowsOfAnyLength(launcher, shape, shape.parallelLoops)
               ? "a block for each reduction, or several"
               : "a block for each reduction";
  if (path == "columns" && !launcher.getThreadsInBlock()) {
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
  SmallVector<int64_t> tiles = reader.getList("tile", listFmaTiles(matmul));
  emitUnlessThin(launcher, matmul, reader, [&] {
    emitForTileCount(launcher, matmul, tiles, tiles.back(),
                     [&](int64_t tile) { emitFma(launcher, matmul, tile); });
  });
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

std::string emitUnsplit(Launcher &launcher, const Attention &attention,
                        const TensorCores &cores,
                        const ConfigurationReader &reader) {
  Builder &b = launcher.b;
  Value isFlash = cores.takesAttention(launcher, attention);
  if (!matchPattern(isFlash, m_Zero())) {
    StringRef flash = reader.getWord("flash", {"never", "for-many", "always"});
    isFlash =
        both(b, isFlash,
             flash == "for-many" ? negate(b, hasFewQueries(launcher, attention))
                                 : flag(b, flash == "always"));
  }
  SmallVector<std::string> paths;
  ifElse(
      b, isFlash,
      [&] { paths.push_back(cores.emitAttention(launcher, attention)); },
      [&] {
        paths.push_back(emitWholeRows(launcher, attention, cores, reader));
      });
  return llvm::join(paths, ", or ");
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
        paths.push_back(emitUnsplit(launcher, attention, cores, reader));
      });
  return llvm::join(paths, ", or ");
}

std::string emitPart(Launcher &launcher, const KernelPart &part,
                     const TensorCores &cores,
                     const ConfigurationReader &reader) {
  if (part.fusion)
    return emitFusion(launcher, *part.fusion, cores, reader);
  reader.getPath(StringRef(part.scatter ? "scatter" : "attention"));
  if (!part.attention)
    return emitScatter(launcher, part.scatter).str();
  return emitAttention(launcher, *part.attention, cores, reader) +
         (part.attention->gathers.empty() ? "" : ", paged");
}

std::unique_ptr<Matvec> createMatvec(Launcher &launcher, const Fusion &fusion,
                                     const TensorCores &cores,
                                     const ConfigurationReader &reader) {
  StringRef path = reader.getPath(listPaths(launcher, fusion, cores));
  Matmul matmul(launcher, fusion);
  int thin = matmul.count(0).getConstant().value_or(1) != 1;
  if (llvm::is_contained(cores.listPaths(), path))
    return cores.createMatvec(launcher, matmul, thin, reader);
  return suitsFma(matmul) ? createThinMatvec(launcher, matmul, thin) : nullptr;
}

} // namespace

std::string emitKernel(Launcher &launcher, const TypedKernel &kernel,
                       const TensorCores &cores,
                       const ConfigurationReader &reader) {
  if (kernel.parts.empty())
    return emitPart(launcher, kernel, cores, reader);
  reader.getPath(StringRef("compound"));
  return emitCompound(
      launcher, kernel, reader.getWord("joins", {"no", "yes"}) == "yes",
      [&](size_t i) {
        return emitPart(launcher, kernel.parts[i], cores, reader.getPart(i));
      },
      [&](size_t i) {
        return createMatvec(launcher, kernel.parts[i].fusion.value(), cores,
                            reader.getPart(i));
      });
}

void emitForTileCount(Launcher &launcher, const Matmul &matmul,
                      ArrayRef<int64_t> sizes, int64_t side,
                      function_ref<void(int64_t)> emit) {
  if (sizes.size() == 1)
    return emit(sizes[0]);
  Index tiles = matmul.count(matmul.batch) * (matmul.count(0) / side) *
                (matmul.count(1) / side);
  // A few idle multiprocessors cost less than small tiles do.
  ifElse(
      launcher.b, launcher.countMultiprocessors() * 7 <= tiles * 8,
      [&] { emit(sizes[1]); }, [&] { emit(sizes[0]); });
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
