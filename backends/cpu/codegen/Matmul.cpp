#include "backends/cpu/codegen/Matmul.h"

#include "compiler/ir/Kernel.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::cpu {

using Factor = Contraction::Factor;

AffineMap getIndexingMap(const Factor &factor) {
  return cast<GenericOp>(factor.operand->getOwner())
      .getMatchingIndexingMap(factor.operand);
}

/// The last dimension that `loop` indexes, or -1.
static int64_t findPosition(AffineMap map, unsigned loop) {
  int64_t position = static_cast<int64_t>(map.getNumResults()) - 1;
  while (position >= 0 && !map.getResult(position).isFunctionOfDim(loop))
    --position;
  return position;
}

std::optional<Matmul> Matmul::match(func::FuncOp kernel, Stage stage,
                                    bool mayPackWeights) {
  std::optional<Contraction> contraction = matchContraction(stage.root);
  if (!contraction)
    return std::nullopt;
  Type sum = getElementTypeOrSelf(stage.root.getResult(0));
  if (!sum.isF32() && !sum.isF64() && !sum.isInteger(32) && !sum.isInteger(64))
    return std::nullopt;

  Matmul matmul;
  matmul.stage = stage;
  stage.root.getReductionDims(matmul.k);
  auto inAllOfK = [&](const Factor &factor) {
    return llvm::all_of(matmul.k, [&](unsigned loop) {
      return getIndexingMap(factor).isFunctionOfDim(loop);
    });
  };
  auto isPackable = [&](const Factor &factor) {
    auto weight = dyn_cast<BlockArgument>(factor.operand->get());
    return mayPackWeights && weight && weight.hasOneUse() &&
           kernel.getArgAttr(weight.getArgNumber(), kWeightAttr) &&
           factor.casts.empty() && !factor.ownLoops.empty() &&
           getIndexingMap(factor).isProjectedPermutation() && inAllOfK(factor);
  };
  auto runsAlongK = [&](const Factor &factor) {
    AffineMap map = getIndexingMap(factor);
    return map.getNumResults() > 0 &&
           llvm::any_of(matmul.k, [&](unsigned loop) {
             return map.getResults().back().isFunctionOfDim(loop);
           });
  };

  // Vectors run along the result's innermost dimension, so that stores are
  // contiguous. Packing a weight is worth more than that, if the other factor
  // can be read as it lies.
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
  if (!isPackable(b) && isPackable(a) && runsAlongK(b))
    std::swap(a, b);
  matmul.n = *llvm::max_element(b.ownLoops, byPosition);
  matmul.isPrepacked = isPackable(b);
  // With one row, packing B costs more than the product. The general path reads
  // it once, in vectors along k (dot products) or along the batch (a depthwise
  // convolution).
  AffineMap read = getIndexingMap(b);
  if (a.ownLoops.empty() && !matmul.isPrepacked &&
      !read.getResults().back().isFunctionOfDim(matmul.n))
    return std::nullopt;

  matmul.m = a.ownLoops;
  for (unsigned loop = 0; loop < stage.root.getNumParallelLoops(); ++loop)
    if (loop != matmul.n && !llvm::is_contained(matmul.m, loop))
      matmul.batch.push_back(loop);
  llvm::stable_sort(matmul.k,
                    [map = getIndexingMap(a)](unsigned x, unsigned y) {
                      return findPosition(map, x) < findPosition(map, y);
                    });
  matmul.a = a;
  matmul.b = b;
  return matmul;
}

Packing Matmul::getPacking(int64_t columns) const {
  auto type = cast<RankedTensorType>(b.operand->get().getType());
  AffineMap map = getIndexingMap(b);
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  int64_t bytes = getStorageBits(type.getElementType()) / 8;

  std::string description = std::to_string(columns);
  // The byte offset of each point of `loops`, in row-major order.
  auto listOffsets = [&](ArrayRef<unsigned> loops) {
    std::vector<int64_t> offsets = {0};
    description += ';';
    for (unsigned loop : loops) {
      int64_t position = findPosition(map, loop);
      if (position < 0)
        continue;
      description += std::to_string(position) + ',';
      std::vector<int64_t> finer;
      for (int64_t offset : offsets)
        for (int64_t i = 0; i < type.getDimSize(position); ++i)
          finer.push_back(offset + i * strides[position] * bytes);
      offsets = std::move(finer);
    }
    return offsets;
  };
  std::vector<int64_t> matrices = listOffsets(batch);
  std::vector<int64_t> rows = listOffsets(k);
  std::vector<int64_t> all = listOffsets(n);
  uint64_t size = matrices.size() * rows.size() *
                  llvm::alignTo(all.size(), columns) * bytes;
  return {description, size,
          [=](std::span<const char> plain, std::span<char> packed) {
            char *next = packed.data();
            for (int64_t matrix : matrices)
              for (size_t first = 0; first < all.size(); first += columns)
                for (int64_t row : rows) {
                  for (auto [lane, column] : llvm::enumerate(
                           ArrayRef(all).drop_front(first).take_front(columns)))
                    std::memcpy(next + lane * bytes,
                                &plain[matrix + row + column], bytes);
                  next += columns * bytes;
                }
          }};
}

} // namespace tercet::cpu
