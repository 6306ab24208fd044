#include "backends/cpu/codegen/Matmul.h"

#include "compiler/ir/Kernel.h"
#include "compiler/ir/Quantization.h"

#include <numeric>

using namespace mlir;

namespace tercet::cpu {

int64_t findPosition(AffineMap map, unsigned loop) {
  int64_t position = static_cast<int64_t>(map.getNumResults()) - 1;
  while (position >= 0 && !map.getResult(position).isFunctionOfDim(loop))
    --position;
  return position;
}

/// 0 if the factors are not both small integers.
static int64_t chooseDotBits(const Matmul &matmul, const Target &target) {
  Type weight = matmul.b.getElement().getType();
  if (!matchQuantizedIntegers(matmul.a) || !matchQuantizedIntegers(matmul.b) ||
      !(weight.isInteger(4) || weight.isInteger(8)) ||
      matmul.getSpan(matmul.a, matmul.getSpan(matmul.b)) < Matmul::kStep)
    return 0;
  // Without VNNI, products of bytes saturate, unless those of B are nibbles.
  return target.hasVnni || (target.multipliesBytes && weight.isInteger(4)) ? 8
                                                                           : 16;
}

std::optional<Matmul> Matmul::match(func::FuncOp kernel, Stage stage,
                                    const Target &target, bool mayPackWeights) {
  std::optional<Contraction> contraction = matchContraction(stage.root);
  // A tensor that the kernel makes, such as an empty one, is not in memory.
  if (!contraction || llvm::any_of(stage.root.getDpsInputs(), [](Value input) {
        return isa<TensorType>(input.getType()) && !isa<BlockArgument>(input);
      }))
    return std::nullopt;
  Type sum = getElementTypeOrSelf(stage.root.getResult(0));
  if (!sum.isF32() && !sum.isF64() && !sum.isInteger(32) && !sum.isInteger(64))
    return std::nullopt;

  Matmul matmul;
  matmul.stage = stage;
  stage.root.getReductionDims(matmul.k);
  auto inAllOfK = [&](const Factor &factor) {
    return llvm::all_of(matmul.k, [&](unsigned loop) {
      return factor.getIndexingMap().isFunctionOfDim(loop);
    });
  };
  auto isWeight = [&](OpOperand *operand) {
    auto weight = dyn_cast<BlockArgument>(operand->get());
    return mayPackWeights && weight && weight.hasOneUse() &&
           kernel.getArgAttr(weight.getArgNumber(), kWeightAttr);
  };
  // A weight in another layout can be read by nothing but its factor.
  auto isOnlyIn = [&](const Factor &factor, OpOperand *operand) {
    const Factor &other =
        contraction->factors[contraction->factors[0].value == factor.value];
    return other.operand != operand &&
           !llvm::is_contained(other.parameters, operand);
  };
  auto isPackable = [&](const Factor &factor) {
    return isWeight(factor.operand) && isOnlyIn(factor, factor.operand) &&
           !factor.ownLoops.empty() &&
           factor.getIndexingMap().isProjectedPermutation() && inAllOfK(factor);
  };
  auto runsAlongK = [&](const Factor &factor) {
    AffineMap map = factor.getIndexingMap();
    return map.getNumResults() > 0 &&
           llvm::any_of(matmul.k, [&](unsigned loop) {
             return map.getResults().back().isFunctionOfDim(loop);
           });
  };

  // Vectors run along the result's innermost dimension, so that stores are
  // contiguous. Packing a weight is worth more than that, if the other factor
  // can be read as it lies, or would leave much of its panels empty.
  AffineMap stored = stage.getLast().getIndexingMapMatchingResult(
      stage.getLast()->getResult(0));
  auto byPosition = [&](unsigned x, unsigned y) {
    return findPosition(stored, x) < findPosition(stored, y);
  };
  auto [a, b] = contraction->factors;
  if (b.ownLoops.empty() ||
      (!a.ownLoops.empty() &&
       byPosition(*llvm::max_element(b.ownLoops, byPosition),
                  *llvm::max_element(a.ownLoops, byPosition))))
    std::swap(a, b);
  auto wastesPanels = [&](const Factor &factor) {
    int64_t size = stage.root.getStaticLoopRanges()[*llvm::max_element(
        factor.ownLoops, byPosition)];
    int64_t columns = target.vectorBytes * target.vectorRegisters / 32;
    return size > 0 &&
           llvm::divideCeilSigned(size, columns) * columns > size + size / 8;
  };
  if (!isPackable(b) && isPackable(a) && (runsAlongK(b) || wastesPanels(b)))
    std::swap(a, b);
  matmul.n = *llvm::max_element(b.ownLoops, byPosition);
  // With one row, packing B costs more than the product. The general path reads
  // it once, in vectors along k (dot products) or along the batch (a depthwise
  // convolution).
  AffineMap read = b.getIndexingMap();
  if (a.ownLoops.empty() && !isPackable(b) &&
      !read.getResults().back().isFunctionOfDim(matmul.n))
    return std::nullopt;

  matmul.m = a.ownLoops;
  for (unsigned loop = 0; loop < stage.root.getNumParallelLoops(); ++loop)
    if (loop != matmul.n && !llvm::is_contained(matmul.m, loop))
      matmul.batch.push_back(loop);
  llvm::stable_sort(matmul.k,
                    [map = a.getIndexingMap()](unsigned x, unsigned y) {
                      return findPosition(map, x) < findPosition(map, y);
                    });
  matmul.a = a;
  matmul.b = b;
  if (!isPackable(b))
    return matmul;

  matmul.dotBits = chooseDotBits(matmul, target);
  matmul.layout = b.isPlain()          ? Layout::Panels
                  : matmul.dotBits > 0 ? Layout::Dots
                                       : Layout::Words;
  for (OpOperand *parameter : b.parameters) {
    AffineMap map = stage.root.getMatchingIndexingMap(parameter);
    auto along =
        llvm::make_filter_range(map.getResults(), [&](AffineExpr expr) {
          return expr.isFunctionOfDim(matmul.n);
        });
    if (isWeight(parameter) && isOnlyIn(b, parameter) &&
        llvm::hasSingleElement(along) && isa<AffineDimExpr>(*along.begin()))
      matmul.packedParameters.push_back(parameter);
  }
  return matmul;
}

int64_t Matmul::getSpan(const Factor &factor, int64_t limit) const {
  int64_t span = std::gcd(factor.getBlockSize(k.back()), limit);
  bool changes = llvm::any_of(
      k, [&](unsigned loop) { return factor.getBlockSize(loop) != 0; });
  if (k.size() == 1 || !changes)
    return span;
  auto weight = cast<ShapedType>(b.operand->get().getType());
  return std::gcd(
      span, weight.getDimSize(findPosition(b.getIndexingMap(), k.back())));
}

} // namespace tercet::cpu
