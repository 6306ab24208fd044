#include "compiler/codegen/gpu/Choose.h"

#include "compiler/codegen/gpu/AttentionKernel.h"
#include "compiler/codegen/gpu/CompoundKernel.h"
#include "compiler/codegen/gpu/FmaKernel.h"
#include "compiler/codegen/gpu/SplitAttention.h"
#include "compiler/codegen/gpu/TeamKernel.h"
#include "compiler/codegen/gpu/ThinKernel.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::gpu {

namespace {

Configuration chooseFusion(Launcher &launcher, const Fusion &fusion,
                           const TensorCores &cores) {
  if (fusion.contraction) {
    // A back end may swap the sides of its copy.
    Matmul matmul(launcher, fusion), copy = matmul;
    if (std::optional<Configuration> configuration =
            matmul.maySuitTensorCores() ? cores.chooseMatmul(launcher, copy)
                                        : std::nullopt)
      return *configuration;
    if (suitsFma(matmul)) {
      // Large tiles need half the loads, if there are enough of them.
      SmallVector<int64_t> tiles = listFmaTiles(matmul);
      tiles.resize(mayFillGpu(matmul, tiles.back()) ? tiles.size() : 1);
      return unlessThin(matmul, Configuration{"fma"}.setList("tile", tiles));
    }
  }
  return {chooseGeneralPath(launcher, fusion).str()};
}

/// Working scores out twice does not pay while they fit in a GPU's cache, nor
/// does giving up tensor cores while they are likely to fit in its memory.
int64_t countStorableScores(const Launcher &launcher,
                            const AttentionProduct &scores) {
  auto isNarrow = [](const Contraction::Factor &factor) {
    return getStorageBits(factor.getElement().getType()) <= 16;
  };
  bool suitsTensorCores = launcher.traits.hasTensorCores &&
                          (launcher.options.allowTf32 ||
                           (isNarrow(scores.a) && isNarrow(scores.b)));
  return suitsTensorCores ? INT32_MAX : 1 << 22;
}

Configuration chooseAttention(Launcher &launcher, const Attention &attention,
                              const TensorCores &cores) {
  Builder &b = launcher.b;
  for (linalg::GenericOp gather : attention.gathers)
    launcher.scope.computeWhereRead(gather);
  int64_t limit = countStorableScores(launcher, attention.scoreProduct);
  bool canRecompute = canRecomputeScores(launcher, attention);
  Value recomputes = canRecompute && launcher.options.isEnabled(kStoredScores)
                         ? hasManyScores(launcher, attention, limit)
                         : flag(b, canRecompute);

  Configuration configuration{"attention"};
  configuration.set("mask", attention.mask);
  if (canSplitKeys(launcher, attention)) {
    Value splits = launcher.options.isEnabled(kKeySplitting)
                       ? hasFewQueries(launcher, attention)
                       : flag(b, false);
    if (matchPattern(splits, m_One()))
      return configuration.set("splits", "always");
    configuration.set("splits",
                      matchPattern(splits, m_Zero()) ? "never" : "for-few");
  }
  if (!matchPattern(cores.takesAttention(launcher, attention), m_Zero()))
    configuration.set("flash", launcher.options.isEnabled(kFlashAttention)
                                   ? "for-many"
                                   : "never");
  if (matchPattern(recomputes, m_One()))
    return configuration.set("scores", "recomputed");
  if (matchPattern(recomputes, m_Zero()))
    configuration.set("scores", "stored");
  else
    configuration.set("scores", "by-size").set("limit", limit);
  // Tensor cores take only factors that are in memory.
  allocateResult(launcher, attention.scores);
  allocateResult(launcher, attention.softmax);
  for (const Fusion *part :
       {&attention.scores, &attention.softmax, &attention.output})
    configuration.parts.push_back(chooseFusion(launcher, *part, cores));
  return configuration;
}

} // namespace

static Configuration choosePart(Launcher &launcher, const KernelPart &part,
                                const TensorCores &cores) {
  if (part.scatter)
    return {"scatter"};
  return part.attention ? chooseAttention(launcher, *part.attention, cores)
                        : chooseFusion(launcher, part.fusion.value(), cores);
}

Configuration choose(Launcher &launcher, const TypedKernel &kernel,
                     const TensorCores &cores) {
  if (kernel.parts.empty())
    return choosePart(launcher, kernel, cores);
  Configuration configuration{"compound"};
  allocateBetweenParts(launcher, kernel);
  for (const KernelPart &part : kernel.parts)
    configuration.parts.push_back(choosePart(launcher, part, cores));
  return configuration.set("joins", "yes");
}

bool mayFillGpu(const Matmul &matmul, int64_t side) {
  constexpr int64_t kFewestMultiprocessors = 32;
  auto count = [](Index size) {
    return size.getConstant().value_or(INT32_MAX);
  };
  auto countTiles = [&](int which) {
    return std::min(count(matmul.count(which)) / side, kFewestMultiprocessors);
  };
  return countTiles(0) * countTiles(1) * count(matmul.count(matmul.batch)) >=
         kFewestMultiprocessors;
}

Configuration unlessThin(const Matmul &matmul, Configuration tiles) {
  if (matmul.groups)
    return tiles.set("thin", 0);
  // A side that varies is a batch or a sequence, which may be short.
  auto guess = [&](int side) {
    return matmul.count(side).getConstant().value_or(kMostThin + 1);
  };
  int side = guess(1) < guess(0);
  if (guess(side) <= kMostThin)
    return Configuration{"thin"}.set("side", side);
  return matmul.count(side).getConstant() ? tiles.set("thin", "none")
                                          : tiles.set("thin", side);
}

StringRef chooseGeneralPath(Launcher &launcher, const Fusion &fusion) {
  if (fusion.rowRank)
    return "rows";
  if (!isRegular(fusion.stages[0].root))
    return "in-order";
  StageShape shape(launcher.scope, fusion.stages[0], /*rowRank=*/0);
  // A shorter reduction cannot occupy a warp.
  Index terms = product(launcher.b,
                        ArrayRef(shape.sizes).drop_front(shape.parallelLoops));
  if (shape.combiners.empty() || terms.getConstant().value_or(kWarp) < kWarp)
    return "points";
  return reducesRows(shape) ? "rows" : "columns";
}

} // namespace tercet::gpu
