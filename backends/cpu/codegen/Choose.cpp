#include "backends/cpu/codegen/Choose.h"

#include "backends/cpu/codegen/AttentionKernel.h"
#include "backends/cpu/codegen/Matmul.h"
#include "backends/cpu/codegen/TransposeKernel.h"

using namespace mlir;

namespace tercet::cpu {

namespace {

/// The variant whose panels those that share weights pad to.
Target getWidest() { return {.vectorBytes = 64, .vectorRegisters = 32}; }

/// The fewest that cover n, or else the most that fit the registers.
int64_t chooseColumns(const Matmul &matmul, ArrayRef<int64_t> widths) {
  int64_t n = getStaticSize(matmul.stage.root, matmul.n).value_or(INT64_MAX);
  const int64_t *enough = llvm::lower_bound(widths, n);
  return enough == widths.end() ? widths.back() : *enough;
}

/// The factor to be B. Vectors run along the result's innermost dimension, so
/// that stores are contiguous. Packing a weight is worth more than that, if the
/// other factor can be read as it lies, or would leave much of its panels
/// empty.
int chooseSide(const Fusion &fusion, const Target &target,
               function_ref<bool(int)> packs) {
  const Contraction &contraction = fusion.contraction.value();
  if (contraction.groups)
    return contraction.groups->side;
  auto getPlace = [&](int side) {
    return contraction.factors[side].ownLoops.empty()
               ? -1
               : findPosition(fusion.stages[0].getResultMap(),
                              findInnermostLoop(fusion, side));
  };
  int side = getPlace(1) > getPlace(0);
  if (packs(side) || !packs(1 - side))
    return side;

  ArrayRef<AffineExpr> indices =
      contraction.factors[side].getIndexingMap().getResults();
  bool runsAlongK = llvm::any_of(contraction.depth, [&](unsigned loop) {
    return indices.back().isFunctionOfDim(loop);
  });
  int64_t size =
      getStaticSize(fusion.stages[0].root, findInnermostLoop(fusion, side))
          .value_or(0);
  int64_t columns =
      (target.sharesWeights ? getWidest() : target).getTileBytes() / 4;
  bool wastesPanels =
      llvm::divideCeilSigned(size, columns) * columns > size + size / 8;
  return runsAlongK || wastesPanels ? 1 - side : side;
}

/// Nothing if the general path suits the contraction better.
std::optional<Configuration> chooseTiles(const Fusion &fusion,
                                         const Target &target,
                                         const CompileOptions &options) {
  auto packs = [&](int side) {
    return options.isEnabled(kWeightPacking) &&
           isPackable(fusion.contraction.value(), side);
  };
  int side = chooseSide(fusion, target, packs);
  Matmul matmul = Matmul::orient(fusion, side);
  int64_t columns = chooseColumns(matmul, matmul.listColumns(target));
  Configuration tiles{"tiles"};
  tiles.set("side", side).set("columns", columns);
  auto addUnit = [&] {
    if (Matmul::Unit unit = matmul.findUnit(target, options);
        unit != Matmul::Unit::Vectors)
      tiles.set("unit", kUnitNames[static_cast<size_t>(unit)]);
    return tiles;
  };
  if (!packs(side)) {
    // With one row, packing B costs more than the product. The general path
    // reads it once, in vectors along k (dot products) or along the batch (a
    // depthwise convolution).
    if (matmul.m.empty() && !matmul.groups &&
        !matmul.b.getIndexingMap().getResults().back().isFunctionOfDim(
            matmul.n))
      return std::nullopt;
    matmul.columns = matmul.storedColumns = columns;
    if (matmul.suitsDotsAsGiven(target))
      matmul.layout = Matmul::Layout::Dots;
    tiles.set("layout", matmul.suitsDotsAsGiven(target) ? kLateDotsName
                                                        : kLayoutNames[0]);
    return addUnit();
  }

  int64_t stored = columns, padded = columns;
  if (target.sharesWeights) {
    SmallVector<int64_t> widths = matmul.listColumns(getWidest());
    stored = widths.front();
    padded = chooseColumns(matmul, widths);
    columns = std::max(columns, stored);
  }
  matmul.layout = matmul.findLayout(target);
  matmul.storedColumns = stored;
  tiles.set("columns", columns)
      .set("layout", kLayoutNames[static_cast<size_t>(matmul.layout)])
      .set("stored", stored)
      .set("padded", padded);
  return addUnit();
}

Configuration chooseAttention(const Attention &attention, const Target &target,
                              const CompileOptions &options, int64_t width) {
  std::array<Matmul, 2> products = getProducts(attention);
  for (Matmul &product : products)
    product.columns = chooseColumns(product, product.listColumns(target));
  Configuration chosen{"attention"};
  chosen.set("mask", attention.mask)
      .set("score-columns", products[0].columns)
      .set("output-columns", products[1].columns)
      .set("width", width);
  if (Matmul::Unit unit = findAttentionUnit(products, target, options);
      unit != Matmul::Unit::Vectors)
    chosen.set("unit", kUnitNames[static_cast<size_t>(unit)]);
  std::optional<PlainSoftmax> plain = PlainSoftmax::match(attention);
  if (!plain || width == 1)
    return chosen.set("softmax", "written");
  bool isOnline = plain->isUnrounded && options.isEnabled(kOnlineSoftmax);
  chosen.set("softmax", isOnline ? "online" : "rows");
  if (isOnline)
    chosen.set("splits", options.isEnabled(kKeySplitting));
  if (ScoreMask::match(attention))
    chosen.set("skips", options.isEnabled(kMaskSkipping));
  return chosen;
}

} // namespace

Configuration choose(const TypedKernel &kernel, const Target &target,
                     const CompileOptions &options) {
  int64_t width =
      options.isEnabled(kVectorization) ? target.vectorBytes / 4 : 1;
  if (kernel.scatter)
    return Configuration{"scatter"}.set("width", width);
  if (kernel.attention)
    return chooseAttention(*kernel.attention, target, options, width);
  const Fusion &fusion = kernel.fusion.value();
  if (fusion.rowRank)
    return Configuration{"rows"}.set("width", width);
  if (!isRegular(fusion.stages[0].root))
    return {"in-order"};
  if (suitsTiles(fusion))
    if (std::optional<Configuration> tiles =
            chooseTiles(fusion, target, options))
      return *tiles;
  return Configuration{suitsSquares(kernel, width) ? "squares" : "loops"}.set(
      "width", width);
}

} // namespace tercet::cpu
